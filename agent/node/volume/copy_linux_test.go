package volume

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/internal/datadir"
	"github.com/muster-cluster/muster/internal/testutil"
)

// copier joins a sender to a receiver over loopback, as a move does.
type copier struct {
	t        *testing.T
	from, to string
	sender   *sender
	// sent counts the bytes that the sender has written.
	sent      atomic.Int64
	checkRoom func(int64) error
	hangUp    func()
}

type countingConn struct {
	net.Conn
	written *atomic.Int64
}

func (c countingConn) Write(data []byte) (int, error) {
	c.written.Add(int64(len(data)))
	return c.Conn.Write(data)
}

func newCopier(t *testing.T) *copier {
	c := &copier{t: t, from: t.TempDir(), to: t.TempDir(), checkRoom: func(int64) error { return nil }, hangUp: func() {}}
	t.Cleanup(func() { c.hangUp() })
	return c
}

func (c *copier) open(dir string) *os.Root {
	root, err := os.OpenRoot(dir)
	testutil.Must(c.t, err)
	c.t.Cleanup(func() { root.Close() })
	return root
}

// connect ends any earlier connection, whose two sides then know nothing of it.
func (c *copier) connect() {
	c.hangUp()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(c.t, err)
	defer listener.Close()
	out, err := net.Dial("tcp", listener.Addr().String())
	testutil.Must(c.t, err)
	in, err := listener.Accept()
	testutil.Must(c.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	r := newReceiver(c.open(c.to), newLink(ctx, in, "old"), c.checkRoom)
	var receiving sync.WaitGroup
	receiving.Go(func() {
		defer r.close()
		err := r.begin(ctx)
		for isFinal := false; err == nil && !isFinal; {
			if isFinal, err = r.pass(ctx); err == nil {
				err = r.link.sendNow(&frame{End: &passEnd{Final: isFinal}})
			}
		}
		if err != nil {
			_ = r.link.sendNow(&frame{Failure: err.Error()})
			_, _ = io.Copy(io.Discard, in)
		}
	})
	c.hangUp = func() {
		cancel()
		receiving.Wait()
	}
	c.sender = &sender{root: c.open(c.from), link: newLink(ctx, countingConn{out, &c.sent}, "new"), copied: new(atomic.Int64)}
	_, err = c.sender.begin()
	testutil.Must(c.t, err)
}

func (c *copier) pass(isFinal bool) error {
	_, err := c.sender.pass(c.t.Context(), isFinal)
	return err
}

// listing describes a tree without the code under test.
func listing(t *testing.T, dir string) map[string]string {
	all, firstNames := map[string]string{}, map[uint64]string{}
	testutil.Must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name, stat := path[len(dir):], info.Sys().(*syscall.Stat_t)
		all[name] = fmt.Sprint(info.Mode(), stat.Uid)
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			firstNames[stat.Ino] = cmp.Or(firstNames[stat.Ino], name)
			all[name] += fmt.Sprintf(" %x %d %s", sha256.Sum256(content), info.ModTime().Unix(), firstNames[stat.Ino])
			return err
		}
		target, _ := os.Readlink(path)
		all[name] += " " + target
		return nil
	}))
	return all
}

// scramble makes one change. Many fail, for what is or is not at their path.
func scramble(random *rand.Rand, dir string) {
	somePath := func() string {
		path := dir
		for range 1 + random.IntN(2) {
			path = filepath.Join(path, string(rune('a'+random.IntN(3))))
		}
		return path
	}
	switch path := somePath(); random.IntN(12) {
	case 0, 1:
		_ = os.Mkdir(path, 0o750)
	case 2:
		_ = os.RemoveAll(path)
	case 3:
		_ = os.Rename(path, somePath())
	case 4:
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
			_ = os.Link(path, somePath())
		}
	case 5:
		_ = os.Symlink(fmt.Sprint("/no/such/", random.IntN(2)), path)
	case 6:
		_ = os.Truncate(path, random.Int64N(3*blockBytes))
	case 7:
		_ = os.Chmod(path, fs.FileMode(0o700+random.IntN(0o100)))
	default:
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o640); err == nil {
			_, _ = file.WriteAt(fmt.Append(nil, random.Int()), random.Int64N(3*blockBytes))
			file.Close()
		}
	}
}

func TestACopyEndsTheSameWhateverChangesBetweenItsPasses(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(testutil.Seed(t), 0))
	for range 40 {
		c := newCopier(t)
		c.connect()
		for passes := 1 + random.IntN(5); passes > 0; passes-- {
			for range 15 {
				scramble(random, c.from)
			}
			if random.IntN(4) == 0 {
				c.connect()
			}
			testutil.Must(t, c.pass(passes == 1))
		}
		if got, want := listing(t, c.to), listing(t, c.from); !maps.Equal(got, want) {
			t.Fatalf("the copy is\n%q, want\n%q", got, want)
		}
	}
}

func TestOnlyWhatDiffersIsSentAndHolesStayHoles(t *testing.T) {
	t.Parallel()
	c, data := newCopier(t), make([]byte, 16*blockBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	testutil.Must(t, cmp.Or(os.WriteFile(c.from+"/table", data, 0o600), os.Truncate(c.from+"/table", 1<<30)))
	c.connect()
	testutil.Must(t, c.pass(false))
	table, err := os.OpenFile(c.from+"/table", os.O_WRONLY, 0)
	testutil.Must(t, err)
	_, err = table.WriteAt([]byte("row"), 5*blockBytes)
	testutil.Must(t, cmp.Or(err, table.Close()))

	c.connect()
	c.sent.Store(0)
	testutil.Must(t, c.pass(true))
	if sent, used := c.sent.Load(), datadir.Use(t.Context(), c.to); sent < blockBytes || sent > 2*blockBytes || used > 2*int64(len(data)) {
		t.Errorf("%d bytes were sent for one block, and the copy takes %d", sent, used)
	}
}

func TestACopyThatDiffersOrHasNoRoomIsNotComplete(t *testing.T) {
	t.Parallel()
	c := newCopier(t)
	testutil.Must(t, os.Mkdir(c.from+"/dir", 0o700))
	c.connect()
	testutil.Must(t, cmp.Or(c.pass(false), os.WriteFile(c.to+"/dir/stray", nil, 0o600)))
	testutil.ErrorContains(t, c.pass(true), "not the same as that on node old")

	c.checkRoom = func(int64) error { return errors.New("the disk is full") }
	c.connect()
	testutil.ErrorContains(t, c.pass(true), "the disk is full")
}

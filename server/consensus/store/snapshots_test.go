package store

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
)

var errPlanted = errors.New("planted fault")

// faultyFile fails one of its steps, counted from 1.
type faultyFile struct {
	draftFile
	untilFault int
}

func (f *faultyFile) step() error {
	if f.untilFault--; f.untilFault == 0 {
		return errPlanted
	}
	return nil
}

func (f *faultyFile) Sync() error  { return cmp.Or(f.draftFile.Sync(), f.step()) }
func (f *faultyFile) Close() error { return cmp.Or(f.draftFile.Close(), f.step()) }

func (f *faultyFile) Write(data []byte) (int, error) {
	if err := f.step(); err != nil {
		n, _ := f.draftFile.Write(data[:len(data)/2])
		return n, err
	}
	return f.draftFile.Write(data)
}

func TestSnapshotFailsAtEachStepInTurn(t *testing.T) {
	t.Parallel()
	dir, before := usedStore(t)
	s := open(t, dir)
	state := strings.Repeat(strings.Repeat("x", 999)+"\n", 3*bufferBytes/1000+10)
	onlyFile := func(name string) bool {
		files, err := os.ReadDir(filepath.Join(dir, snapshotDir))
		files = slices.DeleteFunc(files, func(file os.DirEntry) bool { return file.Name() == spareName })
		return err == nil && len(files) == 1 && files[0].Name() == name
	}
	const steps = 8 // create, four buffers, the checksum, sync and close
	for faultAt := 1; faultAt <= steps+1; faultAt++ {
		s.Snapshots.(*snapshots).create = func(dir string) (_ draftFile, err error) {
			file := &faultyFile{untilFault: faultAt}
			if err = file.step(); err == nil {
				file.draftFile, err = s.Snapshots.(*snapshots).createDraft(dir)
			}
			return file, err
		}
		if err := takeSnapshot(s, 200, state); faultAt > steps {
			testutil.Must(t, err)
		} else if !errors.Is(err, errPlanted) || contents(t, s) != before || !onlyFile(snapshotID(50)) || s.Condition().Err != nil {
			t.Fatalf("a fault at step %d gave %v, or changed the store", faultAt, err)
		}
	}
	if !strings.HasSuffix(contents(t, s), state) || !onlyFile(snapshotID(200)) {
		t.Error("the snapshot without a fault did not replace the old one")
	}
}

func TestDraftLeftByACrashIsRemoved(t *testing.T) {
	t.Parallel()
	dir, want := usedStore(t)
	draft, err := new(snapshots).createDraft(filepath.Join(dir, snapshotDir))
	testutil.Must(t, err)
	testutil.Must(t, draft.Close())
	got := contents(t, open(t, dir))
	if _, err := os.Stat(draft.Name()); got != want || err == nil {
		t.Error("the draft stays, or has changed the store")
	}
}

// slowMachine stands for a large state: it takes as long to restore as the test likes.
type slowMachine struct {
	raft.MockFSM
	restores atomic.Int32
	proceed  chan struct{}
}

func (m *slowMachine) Restore(state io.ReadCloser) error {
	m.restores.Add(1)
	<-m.proceed
	return m.MockFSM.Restore(state)
}

func startRaft(t *testing.T, id raft.ServerID, machine raft.FSM) (*raft.Raft, *Store, raft.ServerAddress) {
	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger, conf.TrailingLogs = id, hclog.NewNullLogger(), 2
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = 50*time.Millisecond, 50*time.Millisecond, 50*time.Millisecond
	transport, err := raft.NewTCPTransportWithLogger("127.0.0.1:0", nil, 2, time.Minute, conf.Logger)
	testutil.Must(t, err)
	s := open(t, t.TempDir())
	r, err := raft.NewRaft(conf, machine, s.Log, s.Votes, s.Snapshots, s.Transport(transport))
	testutil.Must(t, err)
	t.Cleanup(func() { testutil.Must(t, r.Shutdown().Error()) })
	return r, s, transport.LocalAddr()
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestFollowerNeedsOneSnapshotHoweverFarTheLeaderMoves(t *testing.T) {
	t.Parallel()
	leader, store, address := startRaft(t, "a", &raft.MockFSM{})
	testutil.Must(t, leader.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "a", Address: address}}}).Error())
	<-leader.LeaderCh()
	writeAndCompact := func() {
		for range 10 {
			testutil.Must(t, leader.Apply([]byte("x"), 0).Error())
		}
		testutil.Must(t, leader.Snapshot().Error())
	}
	writeAndCompact()

	machine := &slowMachine{proceed: make(chan struct{})}
	follower, _, address := startRaft(t, "b", machine)
	testutil.Must(t, leader.AddNonvoter("b", address, 0, 0).Error())
	await(t, "the snapshot to arrive", func() bool { return machine.restores.Load() > 0 })
	for range 3 {
		writeAndCompact()
	}
	close(machine.proceed)
	await(t, "the follower to catch up", func() bool { return follower.AppliedIndex() == leader.LastIndex() })
	if n := machine.restores.Load(); n != 1 {
		t.Errorf("the follower took %d snapshots", n)
	}
	await(t, "the leader to let its old entries go", func() bool {
		writeAndCompact()
		first, _ := store.Log.FirstIndex()
		return first == leader.LastIndex()-1
	})
}

package fsm

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/server/consensus/store"
	"github.com/muster-cluster/muster/structs"
)

// The fixture is a few servers' logs, each with a snapshot and an operator's backup.
// Between them they have every command and every table.
//
// Its reading has the digest of the state after each entry. Servers of two builds share a
// cluster during an upgrade, so at one format they must compute and write the very same bytes.
func TestCompatibleLogAndSnapshots(t *testing.T) {
	t.Parallel()
	compat.Fixture{Name: "state", Format: FormatVersion, Write: writeStateFixture, Read: readStateFixture}.Check(t)
}

func failIf(t *testing.T, err error) {
	t.Helper()
	testutil.Must(t, err)
}

// storedCommand is a command whose entries can be taken apart.
type storedCommand interface {
	title() string
	recode(data []byte) (Header, []byte, error)
}

func (c *Command[In, Out]) title() string { return c.name }

func (c *Command[In, Out]) recode(data []byte) (Header, []byte, error) {
	e := entry[In]{Input: new(In)}
	err := structs.Stored.Unmarshal(data[1:], &e)
	body, notEncoded := structs.Stored.Marshal(&e)
	return e.Header, append([]byte{c.kind}, body...), cmp.Or(err, notEncoded)
}

// verdict leaves out the words of a refusal, which may be improved.
func verdict(response any) string {
	if text := fmt.Sprint(response); strings.HasPrefix(text, "refused") {
		return strings.SplitN(text, ":", 2)[0]
	}
	return "done"
}

func readStateFixture(t *testing.T, dir string) (lines []string) {
	servers, err := os.ReadDir(dir)
	failIf(t, err)
	for _, server := range servers {
		for _, line := range readServer(t, filepath.Join(dir, server.Name())) {
			lines = append(lines, server.Name()+" "+line)
		}
	}
	return lines
}

func readServer(t *testing.T, dir string) (lines []string) {
	digest := func(s *State) string { return fmt.Sprintf("%.6x", sha256.Sum256(saved(t, s))) }
	describe := func(name string, s *State) {
		lines = append(append(lines, name+": "+digest(s)), compat.Facts(t, name+" rows", s.TableSizes())...)
	}
	packed, err := os.ReadFile(filepath.Join(dir, "backup"))
	failIf(t, err)
	backup, err := ReadBackup(bytes.NewReader(packed))
	failIf(t, err)
	describe("backup", backup)

	stored, err := store.Open(filepath.Join(dir, "raft"))
	failIf(t, err)
	defer stored.Close()
	listed, _ := stored.Snapshots.List() // it cannot fail
	meta, snapshot, err := stored.Snapshots.Open(listed[0].ID)
	failIf(t, err)
	restored := New()
	failIf(t, restored.Restore(snapshot))
	describe("snapshot", restored.State())

	replayed := New()
	last, _ := stored.Log.LastIndex()
	for index := uint64(1); index <= last; index++ {
		var log raft.Log
		failIf(t, stored.Log.GetLog(index, &log))
		if log.Type != raft.LogCommand {
			continue
		}
		response := replayed.Apply(&log)
		failIf(t, replayed.failure)
		command := commands[log.Data[0]].(storedCommand)
		if _, again, err := command.recode(log.Data); err != nil || !bytes.Equal(again, log.Data) {
			t.Errorf("entry %d, %s, is now written otherwise (%v); a new field needs omitempty and a new format", index, command.title(), err)
		}
		lines = append(lines, fmt.Sprintf("entry %d, command %d: %s, %s", index, log.Data[0], verdict(response), digest(replayed.State())))
		if index > meta.Index {
			restored.Apply(&log)
		}
	}
	describe("end", replayed.State())
	if digest(restored.State()) != digest(replayed.State()) {
		t.Error("the snapshot and the entries after it give another state than the whole log")
	}
	return lines
}

// writeStateFixture picks random logs, each the one that adds most, until no command or table is lacking.
func writeStateFixture(t *testing.T, dir string) {
	var (
		samples []*sample
		lacking []string
	)
	for seed := range uint64(200) {
		samples = append(samples, newSample(t, seed))
	}
	for kind := range commands {
		lacking = append(lacking, fmt.Sprint("command ", kind))
	}
	for name := range tables {
		lacking = append(lacking, name)
	}
	for name := 'a'; len(lacking) > 0; name++ {
		best := slices.MinFunc(samples, func(a, b *sample) int { return len(a.leaves(lacking)) - len(b.leaves(lacking)) })
		if len(best.leaves(lacking)) == len(lacking) {
			t.Fatalf("no random log has %q; see moves", lacking)
		}
		best.store(t, filepath.Join(dir, string(name)))
		lacking = best.leaves(lacking)
	}
}

// sample is a random log, its fullest state, and its last.
type sample struct {
	logs          []*raft.Log
	fullest, last *State
	fullestAt     uint64
	has           map[string]bool
}

func newSample(t *testing.T, seed uint64) *sample {
	const entries = 400
	h, machine := newHistory(t, seed), New()
	s := &sample{has: map[string]bool{}, fullest: machine.State()}
	h.FSM, h.last = New(), 0
	data := h.encode(Header{}, propose(Establish, structs.Cluster{ID: "fixture", Format: FormatVersion}))
	for ; len(s.logs) < entries; data = h.draw() {
		log := h.next(data)
		header, _, err := commands[data[0]].(storedCommand).recode(data)
		failIf(t, err)
		if verdict(h.Apply(log)) != "done" && header.Call != nil {
			log.Type, log.Data = raft.LogNoop, nil // its receipt would keep the words of the refusal in the state
		} else if verdict(machine.Apply(log)) == "done" {
			s.has[fmt.Sprint("command ", data[0])] = true
		}
		s.logs, s.last = append(s.logs, log), machine.State()
		if len(s.last.TableSizes()) > len(s.fullest.TableSizes()) {
			s.fullest, s.fullestAt = s.last, log.Index
		}
	}
	for name, table := range tables {
		s.has[name] = table.size(s.fullest)+table.size(s.last) > 0
	}
	return s
}

func (s *sample) leaves(lacking []string) []string {
	return slices.DeleteFunc(slices.Clone(lacking), func(what string) bool { return s.has[what] })
}

func (s *sample) store(t *testing.T, dir string) {
	stored, err := store.Open(filepath.Join(dir, "raft"))
	failIf(t, err)
	defer stored.Close()
	failIf(t, stored.Log.StoreLogs(s.logs))
	sink, err := stored.Snapshots.Create(raft.SnapshotVersionMax, s.fullestAt, testTerm, raft.Configuration{}, 0, nil)
	failIf(t, err)
	failIf(t, snapshot{s.fullest}.Persist(sink))
	var backup bytes.Buffer
	failIf(t, s.last.WriteBackup(&backup))
	failIf(t, os.WriteFile(filepath.Join(dir, "backup"), backup.Bytes(), 0o600))
}

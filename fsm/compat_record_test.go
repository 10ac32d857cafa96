package fsm

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/server/consensus/store"
	"github.com/muster-cluster/muster/structs"
)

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

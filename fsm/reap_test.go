package fsm

import (
	"fmt"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (m *machine) reapAfter(d structs.Duration) {
	for m.now = m.now.Add(d); m.State().Reapable(m.now); {
		m.do(propose(Reap, structs.None{}))
	}
}

func TestTooManyTombstonesGoEarly(t *testing.T) {
	m := newMachine(t)
	bury := func(from, to int) {
		for n := from; n < to; n++ {
			m.do(setKey(fmt.Sprint("k", n), ""))
		}
		m.do(propose(ApplyKV, wire.KVOp{Verb: wire.KVDeleteTree, Key: "k"}))
	}
	expect := func(when string, want int) {
		t.Helper()
		if got := len(marks.list(m.State(), KeyTopic("k").key())); got != want {
			t.Fatalf("%s there are %d tombstones, want %d", when, got, want)
		}
	}
	bury(0, maxTombstones)
	deletedAt := m.State().IndexOf(KeyTopic("k0"))
	m.reapAfter(2 * keepAnything)
	expect("at the bound", maxTombstones)
	bury(maxTombstones, maxTombstones+1)
	m.reapAfter(keepAnything)
	expect("past the bound", 1)
	if index := m.State().IndexOf(KeyTopic("k0")); index < deletedAt {
		t.Errorf("a deleted key's index went back from %d to %d", deletedAt, index)
	}
}

func TestOnlyTheLatestSpentJobsAreKept(t *testing.T) {
	m, most := newMachine(t), maxSpent[structs.Job]
	submit := func(name string, transient bool) {
		m.do(submitOne(structs.Spec{Kind: structs.Job, Name: name, Transient: transient, Template: structs.Template{Command: []string{"x"}}}))
	}
	submit("waiting", true)
	submit("lasting", false)
	m.do(propose(Stop, wire.Stopping{Name: "lasting"}))
	for n := most; n >= 0; n-- { // so that the oldest is not the first by name
		m.now++
		submit(fmt.Sprint("run-", n), true)
		m.do(propose(Stop, wire.Stopping{Name: fmt.Sprint("run-", n)}))
	}
	if m.reapAfter(structs.Second); len(m.State().Applications()) != most+3 {
		t.Fatal("a job was forgotten before its result could be read")
	}
	m.reapAfter(keepAnything)
	if s := m.State(); len(s.Applications()) != most+2 || s.Application(fmt.Sprint("run-", most)) != nil {
		t.Errorf("%d applications are left, want all %d but the oldest run", len(s.Applications()), most+3)
	}
}

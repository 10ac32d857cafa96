package fsm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestDelegationTokensAreCapped(t *testing.T) {
	m := newMachine(t)
	m.do(propose(SetSigningKey, structs.SigningKey("key")))
	delegate := func(user string) string {
		return m.do(propose(Delegate, wire.Delegating{By: wire.Actor{User: user}, Accessor: fmt.Sprint(m.last)}))
	}
	fill := func(user string, n int) {
		for i := range n {
			id := fmt.Sprint(user, i)
			tokens.put(&m.tx, &structs.Token{AccessorID: id, SecretID: id, User: user, ExpirationTime: m.now + 1, Delegation: &structs.Delegation{}})
		}
	}
	expect := func(user, want string) {
		t.Helper()
		if got := delegate(user); !strings.Contains(got, want) {
			t.Errorf("%s got %s, want %s", user, got, want)
		}
	}
	fill("ann", structs.MaxUserDelegations-1)
	expect("ann", structs.DelegationPrefix)
	expect("ann", `user "ann" has 4096 delegation tokens`)
	fill("others", structs.MaxDelegations-structs.MaxUserDelegations-1)
	expect("bob", structs.DelegationPrefix)
	expect("bob", "the cluster has 65536 delegation tokens")
	m.now = m.now.Add(structs.Minute)
	m.do(propose(Reap, structs.None{}))
	expect("ann", structs.DelegationPrefix)
}

func TestATransactionsResultsAreBounded(t *testing.T) {
	const valueBytes = 500 << 10
	m := newMachine(t)
	m.do(setKey("big", strings.Repeat("x", valueBytes)))
	for _, verb := range []wire.KVVerb{wire.KVGet, wire.KVGetTree} {
		var txn wire.Txn
		for range wire.MaxTxnResultBytes / valueBytes {
			txn.Ops = append(txn.Ops, wire.TxnOp{KV: &wire.KVOp{Verb: verb, Key: "big"}})
		}
		if outcome := m.State().ReadTxn(&txn); len(outcome.Results) != len(txn.Ops) {
			t.Errorf("%s within the limit: %v", verb, outcome.Errors)
		}
		txn.Ops = append(txn.Ops, txn.Ops[0])
		if outcome := m.State().ReadTxn(&txn); len(outcome.Results) > 0 || len(outcome.Errors) != 1 {
			t.Errorf("%s past the limit: %d results, and %v", verb, len(outcome.Results), outcome.Errors)
		}
		txn.Ops = append([]wire.TxnOp{{KV: &wire.KVOp{Verb: wire.KVSet, Key: "written"}}}, txn.Ops...)
		if got := m.do(propose(ApplyTxn, txn)); !strings.Contains(got, "read less at once") || kv.get(m.State(), "written") != nil {
			t.Errorf("%s past the limit, with a write: %.200s", verb, got)
		}
	}
}

func TestALargeJobKeepsItsFailures(t *testing.T) {
	t.Parallel()
	m, count := newMachine(t), keptContainers[structs.Job]+100
	run := func(line string, args ...any) {
		words := strings.Fields(fmt.Sprintf(line, args...))
		o := options{}
		if name, value, ok := strings.Cut(words[len(words)-1], "="); ok {
			o[name], words = value, words[:len(words)-1]
		}
		m.do(m.read(words[0], words[1:], o))
	}
	run("join n")
	run("full-report n")
	run("job big count=%d", count)
	for i := range count {
		run("place big-%d n index=%[1]d", i)
		run("report n big-%d exit=%d", i, max(1-i, 0))
	}
	s := m.State()
	if s.Container("big-0") == nil || s.Container("big-1") != nil || containers.size(s) != keptContainers[structs.Job] {
		t.Errorf("%d are kept; the failure is %v, and the first success %v", containers.size(s), s.Container("big-0"), s.Container("big-1"))
	}
}

func TestRepeatedCallGetsItsFirstResult(t *testing.T) {
	m := newMachine(t)
	create := propose(ApplyKV, wire.KVOp{Verb: wire.KVCAS, Key: "a"})
	scale := propose(Scale, wire.Scaling{Name: "web"})
	web := submitOne(structs.Spec{Kind: structs.Fleet, Name: "web", Template: structs.Template{Command: []string{"x"}}})
	for i, step := range []struct {
		sequence, floor uint64
		write           proposal
		want            string
	}{
		{0, 0, create, "true"},
		{0, 0, create, "true"},
		{1, 0, create, "false"},
		{2, 0, scale, "refused (not-found)"},
		{3, 2, web, "created"},
		{3, 2, web, "created"},
		{2, 0, scale, "refused (not-found)"},
		{0, 0, create, "given up"},
		{4, 4, web, "unchanged"},
	} {
		header := Header{Call: &structs.CallID{Caller: "x", Sequence: step.sequence, Floor: step.floor}}
		if got := fmt.Sprint(m.Apply(m.next(m.encode(header, step.write)))); !strings.Contains(got, step.want) {
			t.Errorf("step %d gave %q, want %q", i, got, step.want)
		}
	}
	if n := receipts.size(m.State()); n != 1 {
		t.Errorf("%d receipts are kept for one open call", n)
	}
}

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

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

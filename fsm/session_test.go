package fsm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() {
	moves = append(moves, weightedMove{5, (*generator).sessionChange}, weightedMove{5, (*generator).transaction},
		weightedMove{4, func(g *generator) proposal { return propose(ApplyKV, *g.lockOp()) }})
	invariants = append(invariants, locksHaveLiveHolders, topicsFollowTheirAnswers)
}

func (g *generator) someSession() string {
	if live := sessions.list(g.state, ""); len(live) > 0 && !g.oneIn(5) {
		return pick(g, live...).ID
	}
	return g.someID()
}

func (g *generator) sessionChange() proposal {
	switch g.IntN(8) {
	case 0:
		return propose(DestroySession, wire.SessionID{ID: g.someSession()})
	case 1:
		return propose(ExpireSessions, []string{g.someSession(), g.someID()})
	}
	return propose(CreateSession, structs.Session{
		ID: g.someID(), Node: pick(g, someNodes...), LockDelay: pick(g, 0, structs.Second, structs.Hour),
		Behavior: pick(g, structs.ReleaseKeys, structs.DeleteKeys), NodeChecks: pick(g, nil, []string{}, []string{"c1"}, []string{structs.SerfCheckID}),
	})
}

func (g *generator) lockOp() *wire.KVOp {
	return &wire.KVOp{Verb: pick(g, wire.KVLock, wire.KVLock, wire.KVLock, wire.KVUnlock), Key: pick(g, someKeys...), Session: g.someSession()}
}

func (g *generator) transaction() proposal {
	var txn wire.Txn
	for range 1 + g.IntN(3) {
		verb, node := pick(g, wire.KVSet, wire.KVSet, wire.KVSet, wire.KVCAS, wire.KVGet, wire.KVDelete), pick(g, someNodes...)
		service := structs.NodeService{Node: node, ID: pick(g, "s1", g.container().ID), Service: pick(g, someServices...), Connect: structs.Connect{Native: g.oneIn(2)}}
		txn.Ops = append(txn.Ops, pick(g,
			wire.TxnOp{KV: g.lockOp()},
			wire.TxnOp{KV: &wire.KVOp{Verb: pick(g, verb, wire.KVGetTree, wire.KVCheckNotExists), Key: pick(g, someKeys...)}},
			wire.TxnOp{Node: &wire.CatalogOp[structs.Node]{Verb: verb, Record: structs.Node{Node: node, ID: pick(g, someNodeIDs...)}}},
			wire.TxnOp{Service: &wire.CatalogOp[structs.NodeService]{Verb: verb, Record: service}},
			wire.TxnOp{Check: &wire.CatalogOp[structs.HealthCheck]{Verb: verb, Record: structs.HealthCheck{
				Node: node, CheckID: "c1", ServiceID: pick(g, "", "s1"), Status: pick(g, structs.Warning, structs.Critical),
			}}},
		))
	}
	return propose(ApplyTxn, txn)
}

func locksHaveLiveHolders(_, s *State) error {
	for session := range sessions.scan(s, "") {
		if s.Node(session.Node) == nil {
			return fmt.Errorf("session %s has outlived its node", session.ID)
		}
		for _, id := range session.CheckIDs() {
			if check := s.Check(session.Node, id); check == nil || check.Status == structs.Critical {
				return fmt.Errorf("session %s has outlived check %s", session.ID, id)
			}
		}
	}
	for entry := range kv.scan(s, "") {
		if entry.Session != "" && s.Session(entry.Session) == nil {
			return fmt.Errorf("key %s is held by %s, which has ended", entry.Key, entry.Session)
		}
	}
	return nil
}

func topicsFollowTheirAnswers(before, after *State) error {
	checksOf := func(q *wire.CheckQuery) question {
		return question{ChecksTopic(q), func(s *State) any { return s.Checks(q) }}
	}
	sessionsOf := func(q *wire.SessionQuery) question {
		return question{SessionsTopic(q), func(s *State) any { return s.Sessions(q) }}
	}
	id, mesh := &wire.SessionID{ID: firstSession}, &wire.ServiceQuery{Service: "db", Connect: true}
	for _, q := range []question{
		checksOf(&wire.CheckQuery{}), checksOf(&wire.CheckQuery{NodeMeta: map[string]string{"rack": "1"}}), checksOf(&wire.CheckQuery{Service: "db"}),
		sessionsOf(&wire.SessionQuery{}), sessionsOf(&wire.SessionQuery{Node: "n2"}),
		{SessionTopic(id), func(s *State) any { return s.SessionInfo(id) }},
		{InstancesTopic(mesh), func(s *State) any { return s.Instances(mesh) }},
		{AllServices, func(s *State) any { return s.AllInstances(&wire.NodeFilter{}) }},
	} {
		if from, to := before.IndexOf(q.topic), after.IndexOf(q.topic); to < from || to == from && !reflect.DeepEqual(q.ask(before), q.ask(after)) {
			return fmt.Errorf("topic %v went from index %d to %d, with a new answer", q.topic, from, to)
		}
	}
	return nil
}

const (
	firstSession  = "00000000-0000-0000-0000-000000000001"
	secondSession = "00000000-0000-0000-0000-000000000002"
)

func lockKey(verb wire.KVVerb, session string) proposal {
	return propose(ApplyKV, wire.KVOp{Verb: verb, Key: "lock", Session: session})
}

func setCheck(status structs.Health) proposal {
	return propose(Register, wire.Registration{
		Node: structs.Node{Node: "n1"}, SkipNodeUpdate: true, Checks: []*structs.HealthCheck{{CheckID: "c1", ServiceID: "db", Status: status}},
	})
}

// contended returns a machine on which the first session holds a lock that the second wants.
func contended(t *testing.T, delay structs.Duration) *machine {
	m := newMachine(t)
	won := m.do(setMember("n1", structs.MemberAlive), setMember("n2", structs.MemberAlive), addService("n1", "db"), setCheck(structs.Passing),
		propose(CreateSession, structs.Session{ID: firstSession, Node: "n1", LockDelay: delay, NodeChecks: []string{structs.SerfCheckID}, Checks: []string{"c1"}}),
		propose(CreateSession, structs.Session{ID: secondSession, Node: "n2"}), lockKey(wire.KVLock, firstSession))
	if won != "true" {
		t.Fatalf("the first session did not get the lock: %s", won)
	}
	return m
}

func TestWhatEndsASession(t *testing.T) {
	for name, tc := range map[string]struct {
		write proposal
		ends  bool
	}{
		"a warning":           {setCheck(structs.Warning), false},
		"another node fails":  {setMember("n3", structs.MemberFailed), false},
		"a critical check":    {setCheck(structs.Critical), true},
		"its node fails":      {setMember("n1", structs.MemberFailed), true},
		"its node leaves":     {setMember("n1", structs.MemberGone), true},
		"its check goes":      {propose(Deregister, wire.Deregistration{Node: "n1", CheckID: "c1"}), true},
		"its check's service": {propose(Deregister, wire.Deregistration{Node: "n1", ServiceID: "db"}), true},
		"expiry":              {propose(ExpireSessions, []string{firstSession}), true},
	} {
		m := contended(t, 0)
		m.do(tc.write)
		s := m.State()
		if ended, freed := s.Session(firstSession) == nil, kv.get(s, "lock").ModifyIndex == s.Index(); ended != tc.ends || freed != tc.ends {
			t.Errorf("%s: the session ended %t and the key changed %t, want %t", name, ended, freed, tc.ends)
		}
	}
}

func TestLockDelay(t *testing.T) {
	destroy := propose(DestroySession, wire.SessionID{ID: firstSession})
	for name, tc := range map[string]struct {
		delay, after structs.Duration
		end          proposal
		want         string
	}{
		"just within it":     {structs.Second, structs.Second - 1, destroy, "false"},
		"at its end":         {structs.Second, structs.Second, destroy, "true"},
		"at the most of all": {structs.Hour, structs.MaxLockDelay, destroy, "true"},
		"after a release":    {structs.Second, 0, lockKey(wire.KVUnlock, firstSession), "true"},
	} {
		m := contended(t, tc.delay)
		m.do(tc.end)
		m.now = m.now.Add(tc.after)
		if got := m.do(lockKey(wire.KVLock, secondSession)); got != tc.want {
			t.Errorf("%s: acquiring gave %s, want %s", name, got, tc.want)
		}
	}
}

func TestFailedTransactionEndsNoSession(t *testing.T) {
	m := contended(t, structs.Second)
	got := m.do(propose(ApplyTxn, wire.Txn{Ops: []wire.TxnOp{
		{Node: &wire.CatalogOp[structs.Node]{Verb: wire.KVDelete, Record: structs.Node{Node: "n1"}}},
		{KV: &wire.KVOp{Verb: wire.KVLock, Key: "lock", Session: secondSession}},
	}}))
	if s := m.State(); !strings.Contains(got, "lock delay") || kv.get(s, "lock").Session != firstSession || lockDelays.size(s) != 0 {
		t.Errorf("the transaction gave %s, and left %+v", got, kv.get(s, "lock"))
	}
}

package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// countsMatchTheRows compares each tally with a walk of its table.
func countsMatchTheRows(_, s *State) error {
	return cmp.Or(recount(s, workers, sharedCapacity), recount(s, applications, unfinishedByQueue),
		recount(s, containers, countsByRevision), recount(s, containers, countsByNode))
}

func recount[T any, A amount[A]](s *State, t *table[T], ty *tally[T, A]) error {
	want := map[string]A{}
	for row := range t.scan(s, "") {
		var zero A
		if key, add := ty.part(row); add != zero {
			want[key] = want[key].Plus(add)
		}
	}
	if got := maps.Collect(ty.scan(s, "")); !maps.Equal(got, want) {
		return fmt.Errorf("a tally of %s has %v, and its rows add up to %v", t.name, got, want)
	}
	return nil
}

func overviewAgreesWithStatuses(_, s *State) error {
	for _, want := range s.Statuses() {
		got := s.briefStatus(&want.Application)
		if got.State != want.State || got.Live != want.Live || got.Held != want.Held || got.Unready != want.Unready {
			return fmt.Errorf("by its counts %s is %+v, and by its containers %+v", want.Name, got, want)
		}
	}
	return nil
}

func TestFoldersAgreeWithAWalkOfTheKeys(t *testing.T) {
	t.Parallel()
	m, random := newMachine(t), rand.New(rand.NewPCG(1, 2))
	text := func(most int) (s string) {
		for range random.IntN(most + 1) {
			s += []string{"a", "b", "/", "/", "////", "\xff"}[random.IntN(6)]
		}
		return s
	}
	for range 3000 {
		set := wire.KVOp{Verb: wire.KVSet, Key: "k" + strings.ToValidUTF8(text(5), "é"), Flags: random.Uint64()}
		switch random.IntN(12) {
		case 0, 1:
			m.do(propose(ApplyKV, wire.KVOp{Verb: wire.KVDeleteTree, Key: set.Key}))
		case 2:
			m.do(propose(ApplyTxn, wire.Txn{Ops: []wire.TxnOp{{KV: &set}, {KV: &wire.KVOp{Verb: wire.KVCheckIndex, Key: "absent", Index: 1}}}}))
		case 3:
			m.now = m.now.Add(keepTombstones / 2)
			m.do(propose(Reap, structs.None{}))
		default:
			m.do(propose(ApplyKV, set))
		}
		s := m.State()
		if random.IntN(10) == 0 {
			loaded, err := Load(bytes.NewReader(saved(t, s)))
			if err != nil {
				t.Fatal(err)
			} else if s = loaded; folders.size(s) != folders.size(m.State()) {
				t.Fatalf("%d folders are kept, and the keys have %d", folders.size(m.State()), folders.size(s))
			}
		}
		checkListing(t, s, &wire.KVQuery{Key: ("k" + text(2))[random.IntN(2):], Prefix: true, KeysOnly: true, Separator: cmp.Or(text(2), "/")})
	}
}

func checkListing(t *testing.T, s *State, q *wire.KVQuery) {
	t.Helper()
	index, all := s.floor(kindKey), kv.list(s, q.Key)
	for _, entry := range all {
		index = max(index, entry.ModifyIndex)
	}
	for tombstone := range marks.scan(s, KeyTopic(q.Key).key()) {
		index = max(index, tombstone.ModifyIndex)
	}
	if got := s.prefixIndex(q.Key); got != index {
		t.Fatalf("prefix %q has index %d, and its keys %d", q.Key, got, index)
	}
	name := func(e *structs.KVEntry) string { return cmp.Or(cutAfter(e.Key, q.Key, q.Separator), e.Key) }
	if got, want := structs.Each(s.ListKV(seesAll{}, q), name), slices.Compact(structs.Each(all, name)); !slices.Equal(got, want) {
		t.Fatalf("%+v lists %q, want %q", q, got, want)
	}
	if got := s.ListKV(seesNoWholeFolder{}, q); len(got) != len(all) {
		t.Fatalf("%+v gives the ACL filter %d of %d keys", q, len(got), len(all))
	}
}

type seesNoWholeFolder struct{ seesAll }

func (seesNoWholeFolder) SeesKeysUnder(string) bool { return false }

func TestWatchWakesForItsOwnTopicOnly(t *testing.T) {
	topics := map[string]Topic{
		"key": KeyTopic("a/b"), "prefix": PrefixTopic("a/"), "db": ServiceTopic("DB"), "cache": ServiceTopic("cache"),
		"n1": NodeTopic("n1"), "nodes": AllNodes, "services": AllServices, "web": ApplicationTopic("web"), "apps": AllApplications,
	}
	fleet := func(name string) proposal {
		return submitOne(structs.Spec{Kind: structs.Fleet, Name: name, Template: structs.Template{Command: []string{"x"}}})
	}
	type set = map[string]bool
	for name, tc := range map[string]struct {
		write proposal
		wakes set
	}{
		"the key":                {setKey("a/b", "2"), set{"key": true, "prefix": true}},
		"the key, to its value":  {setKey("a/b", "1"), nil},
		"a longer key":           {setKey("a/bc", "1"), set{"prefix": true}},
		"a shorter key":          {setKey("a", "1"), nil},
		"deleting all keys":      {propose(ApplyKV, wire.KVOp{Verb: wire.KVDeleteTree}), set{"key": true, "prefix": true}},
		"a lost check-and-set":   {propose(ApplyKV, wire.KVOp{Verb: wire.KVCAS, Key: "a/b"}), nil},
		"the service, unchanged": {addService("n1", "db"), nil},
		"its neighbour":          {addService("n1", "dbx"), set{"n1": true, "services": true}},
		"a first instance":       {addService("n2", "cache"), set{"cache": true, "nodes": true, "services": true}},
		"another node fails":     {setMember("n2", structs.MemberFailed), set{"nodes": true}},
		"the node goes":          {setMember("n1", structs.MemberGone), set{"db": true, "n1": true, "nodes": true, "services": true}},
		"the fleet":              {fleet("web"), set{"web": true, "apps": true}},
		"another fleet":          {fleet("web2"), set{"apps": true}},
	} {
		m := newMachine(t)
		m.do(setKey("a/b", "1"), addService("n1", "db"))
		before, watches := m.State(), map[string]<-chan struct{}{}
		for label, topic := range topics {
			watches[label], _ = m.Watch(topic)
		}
		m.do(tc.write)
		for label, topic := range topics {
			woke, rose := fired(watches[label]), m.State().IndexOf(topic) > before.IndexOf(topic)
			if want := tc.wakes[label]; woke != want || rose != want {
				t.Errorf("%s: %s woke %t and rose %t, want %t", name, label, woke, rose, want)
			}
		}
	}
}

func TestWatchLastsUntilItsLastWaiterIsDone(t *testing.T) {
	m := newMachine(t)
	_, firstDone := m.Watch(PrefixTopic("a"))
	changed, secondDone := m.Watch(PrefixTopic("a"))
	if firstDone(); fired(changed) {
		t.Error("one waiter's leaving woke another")
	}
	if secondDone(); len(m.watches.byTopic)+len(m.watches.prefixLengths) != 0 {
		t.Error("the watch was not freed")
	}
}

func TestRestoreWakesEveryWatch(t *testing.T) {
	m := newMachine(t)
	changed, done := m.Watch(AllNodes)
	defer done()
	if err := restore(m.FSM, saved(t, m.State())); err != nil || !fired(changed) {
		t.Errorf("Restore = %v, woke %t", err, fired(changed))
	}
}

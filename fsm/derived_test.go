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

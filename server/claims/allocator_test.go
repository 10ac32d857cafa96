package claims

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestOrderOfPicks(t *testing.T) {
	fullest := []structs.GamePriority{{Name: "seats"}}
	empty := structs.GameSelector{Counters: structs.ByName[structs.CounterSelector]{"seats": {Available: structs.GameRange{Min: seats}}}}
	for name, tc := range map[string]struct {
		request structs.GameRequest
		want    string
	}{
		"packed fills the node with most":       {structs.GameRequest{}, "23401-"},
		"distributed takes turns":               {structs.GameRequest{Distributed: true}, "02134-"},
		"packed has priorities within a node":   {structs.GameRequest{Priorities: fullest}, "42310-"},
		"distributed has them across the nodes": {structs.GameRequest{Priorities: fullest, Distributed: true}, "14023-"},
		"the first selector goes first":         {structs.GameRequest{Selectors: []structs.GameSelector{empty, {}}}, "23041-"},
		"a patch must fit":                      {structs.GameRequest{Patch: takeSeats(2)}, "2340--"},
	} {
		w := newWorld(t, 2)
		for _, s := range [][2]int{{0, 0}, {0, 2}, {1, 0}, {1, 0}, {1, 1}} {
			w.add(s[0], int64(s[1]))
		}
		var got strings.Builder
		for range len(tc.want) {
			r := w.ask(wire.ClaimRequest{GameRequest: tc.request})
			if w.settle(); structs.CodeOf(r.err) == structs.NoneFree {
				got.WriteString("-")
			} else {
				got.WriteString(strings.TrimPrefix(r.server.Identity.ID, "arena-0000"))
			}
		}
		if got.String() != tc.want {
			t.Errorf("%s: picked %s, want %s", name, &got, tc.want)
		}
	}
}

func TestAServerThatEndsBeforeTheReplyIsPassedOver(t *testing.T) {
	w := newWorld(t, 1)
	w.add(0, 0)
	w.add(0, 0)
	r := w.ask(wire.ClaimRequest{})
	round := w.allocator.Plan(w.now)
	commit(w, fsm.ApplyClaims, *round)
	first := w.keepers[round.Offers[0].Container]
	w.obey(first, w.container(first).Orders())
	if first.server.Claim == nil {
		t.Fatalf("the keeper refused: %+v", first.answer)
	}
	first.server.Process.Exit = &structs.Exit{}
	w.report(first, first.server.Status(first.answer))

	w.settle()
	if server, err := r.Answer(); server == nil || server.Identity.ID == first.server.Identity.ID {
		t.Fatalf("got %+v, %v; want the server that still runs", server, err)
	}
}

func takeSeats(n int64) structs.GamePatch {
	return structs.GamePatch{Counters: map[string]structs.CounterAction{"seats": {Add: n}}}
}

// BenchmarkClaim leaves out Raft and the network, and shows whether a claim's cost grows with the fleet.
func BenchmarkClaim(b *testing.B) {
	const batch = 50
	for _, size := range []int{100, 10000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			w := newWorld(b, size/50)
			for i := range size {
				w.add(i/50, 0)
			}
			w.settle()
			b.ResetTimer()
			for range max(1, b.N/batch) {
				var requests []*Request
				for range batch {
					requests = append(requests, w.ask(wire.ClaimRequest{}))
				}
				w.settle()
				b.StopTimer()
				for _, r := range requests {
					w.must(r.err)
					k := w.keepers[r.server.Identity.ID]
					w.change(k, (*structs.GameServer).MarkReady)
					w.converse(k)
				}
				w.settle()
				b.StartTimer()
			}
		})
	}
}

func (w *world) backup() []byte {
	var backup bytes.Buffer
	w.must(w.fsm.State().WriteBackup(&backup))
	return backup.Bytes()
}

func (w *world) restore(backup []byte) {
	commit(w, fsm.Upload, wire.BackupPiece{Upload: "u", Data: backup})
	commit(w, fsm.Restore, wire.Restoring{Upload: "u"})
}

func (w *world) remove(node int) {
	commit(w, fsm.RecordMembers, []structs.Member{{Name: nodeName(node), Status: structs.MemberGone}})
}

func TestARestoreRevivesNoOfferThatWentWithItsNode(t *testing.T) {
	w := newWorld(t, 1)
	w.add(0, 0)
	k := w.keepers[w.ids[0]]
	w.ask(wire.ClaimRequest{})
	commit(w, fsm.ApplyClaims, *w.allocator.Plan(w.now))
	w.obey(k, w.container(k).Orders())
	backup := w.backup()

	w.remove(0)
	w.restore(backup)
	if offer := w.container(k).Claim.Pending(); offer == nil || !offer.Withdrawn {
		t.Fatalf("the offer is %+v; want it withdrawn, since its caller has gone elsewhere", offer)
	}
}

func TestARestoreLeavesAKeyWithItsLatestServer(t *testing.T) {
	w := newWorld(t, 2)
	claimOn := func(node int) *keeper {
		w.add(node, 0)
		r := w.ask(wire.ClaimRequest{Key: "final"})
		w.settle()
		w.must(r.err)
		return w.keepers[r.server.Identity.ID]
	}
	first := claimOn(0)
	backup := w.backup()
	first.server.Process.Exit = &structs.Exit{}
	w.report(first, first.server.Status(first.answer))
	w.remove(0)
	second := claimOn(1)

	w.restore(backup)
	if old, latest := w.container(first).Claim.Standing(), w.container(second).Claim.Standing(); len(old) != 0 || len(latest) != 1 {
		t.Fatalf("the first server has keys %q and the second %q; want the key with the second alone", old, latest)
	}
}

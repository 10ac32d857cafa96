package claims

import (
	"bytes"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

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

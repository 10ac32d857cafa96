package fsm

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Invariant: the worker of a barred name is silent, or has a drain that is Barred.
var bars = newTable("bars", func(b *structs.Bar) string { return structs.Fold(b.Node) }, nil).from(structs.Format2)

// IsBarred reports whether a node's machine is being destroyed.
func (s *State) IsBarred(node string) bool { return bars.get(s, structs.Fold(node)) != nil }

// BarNode sets, renews or lifts a bar. It checks that the node is empty in the command that bars it, so no work can come between.
var BarNode = newCommand(141, "bar a node", structs.Format2, func(tx *tx, in *wire.Barring) (structs.None, error) {
	if in.Lift {
		return liftBar(tx, in.Node)
	}
	worker := workers.edit(tx, structs.Fold(in.Node))
	switch member := tx.Member(in.Node); {
	case member != nil && member.Server != nil:
		return structs.None{}, structs.Errorf(structs.Conflict, "node %q is a server; run `muster leave` on it first", in.Node)
	case worker != nil && worker.Drain == nil:
		return structs.None{}, structs.Errorf(structs.Conflict, "node %q takes work; drain it first", in.Node)
	case !tx.IsEmpty(in.Node):
		return structs.None{}, structs.Errorf(structs.Conflict, "node %q still has containers or data; `muster drain %[1]s` and `muster volume list` show them", in.Node)
	}
	if bars.put(tx, &structs.Bar{Node: in.Node, At: tx.now}); worker != nil {
		followBar(tx, worker)
		putWorker(tx, worker)
	}
	return structs.None{}, nil
})

func liftBar(tx *tx, node string) (structs.None, error) {
	bar := bars.get(tx.State, structs.Fold(node))
	if bars.remove(tx, bar); bar != nil && tx.Worker(node) == nil {
		return structs.None{}, nil
	}
	return DrainNode.apply(tx, &wire.Draining{Node: node, Cancel: true})
}

// followBar drains a worker whose name is barred. The caller stores it.
func followBar(tx *tx, w *structs.Worker) {
	if tx.IsBarred(w.Node) {
		w.Drain = new(*cmp.Or(w.Drain, &structs.NodeDrain{Since: tx.now}))
		w.Drain.Barred = true
	}
}

// isOver reports whether a bar's machine has been gone for long enough.
func (s *State) isOver(bar *structs.Bar, now structs.Time) bool {
	return now.Sub(bar.At) > structs.KeepBars && s.Member(bar.Node) == nil
}

// forgetMachine also frees the name from its key, or a pool would leave a record for every machine that it ever had.
func forgetMachine(tx *tx, bar *structs.Bar) {
	if e := tx.Enrolment(bar.Node); e != nil && !e.Closed && len(e.Barred) == 0 {
		enrolments.remove(tx, e)
	}
	bars.remove(tx, bar)
}

// keepBars carries them over a restore, since the machines are being destroyed all the same.
func keepBars(tx *tx, present *State) {
	for _, bar := range bars.list(tx.State, "") {
		bars.remove(tx, bar)
	}
	for _, bar := range bars.list(present, "") {
		bars.put(tx, new(*bar))
	}
}

package scheduler

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// workers orders the nodes by load, so that the best for a need is usually the first.
type workers struct {
	byName map[string]*structs.Worker
	byLoad *btree.BTreeG[*structs.Worker]
}

func newWorkers() *workers {
	less := func(a, b *structs.Worker) bool {
		return cmp.Or(cmp.Compare(load(a), load(b)), cmp.Compare(a.Node, b.Node)) < 0
	}
	return &workers{byName: map[string]*structs.Worker{}, byLoad: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// load is the granted share of the scarcer resource.
func load(w *structs.Worker) float64 {
	return max(float64(w.Used.CPU)/float64(w.Capacity.CPU), float64(w.Used.Memory)/float64(w.Capacity.Memory))
}

func (ws *workers) set(node string, worker *structs.Worker) {
	key := structs.Fold(node)
	if before := ws.byName[key]; before != nil {
		ws.byLoad.Delete(before)
		delete(ws.byName, key)
	}
	if worker != nil {
		ws.byName[key] = worker
		ws.byLoad.Set(worker)
	}
}

// grant takes room on the least loaded node that has it, and returns its name or "".
func (ws *workers) grant(need structs.Need) string {
	var chosen *structs.Worker
	ws.byLoad.Scan(func(w *structs.Worker) bool {
		if w.Refuses(need) == structs.Fits {
			chosen = new(*w)
		}
		return chosen == nil
	})
	if chosen == nil {
		return ""
	}
	chosen.Grant(need)
	ws.set(chosen.Node, chosen)
	return chosen.Node
}

package fsm

import "github.com/muster-cluster/muster/structs"

var allocations = newTable("allocations", func(a *structs.Allocation) string { return a.ID }, nil)

// allocate records the lease that a worker has just granted or taken for a container.
func allocate(tx *tx, worker *structs.Worker, c structs.Identity) {
	workers.put(tx, worker)
	allocations.put(tx, &structs.Allocation{ID: c.ID, Application: c.Application, Node: c.Node, Lease: c.Lease})
}

// release undoes allocate.
func release(tx *tx, id string) {
	a := allocations.get(tx.State, id)
	worker := workers.edit(tx, structs.Fold(a.Node))
	worker.Free(a.Lease)
	workers.put(tx, worker)
	allocations.remove(tx, a)
}

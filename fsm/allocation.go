package fsm

import "github.com/muster-cluster/muster/structs"

var (
	queues      = newTable("queues", func(q *structs.Queue) string { return q.Name }, nil)
	allocations = newTable("allocations", func(a *structs.Allocation) string { return a.ID }, nil)
)

func (s *State) queueNames() []string {
	var names []string
	for q := range queues.scan(s, "") {
		names = append(names, q.Name)
	}
	return names
}

// allocate records the lease that a worker has just granted or taken for a
// container, and charges it to a queue.
func allocate(tx *tx, worker *structs.Worker, queueName string, c structs.Identity) {
	workers.put(tx, worker)
	queue := queues.edit(tx, queueName)
	queue.Used = queue.Used.Plus(c.Resources)
	queues.put(tx, queue)
	allocations.put(tx, &structs.Allocation{ID: c.ID, Application: c.Application, Queue: queueName, Node: c.Node, Lease: c.Lease})
}

// release undoes allocate.
func release(tx *tx, id string) {
	a := allocations.get(tx.State, id)
	worker := workers.edit(tx, structs.Fold(a.Node))
	worker.Free(a.Lease)
	workers.put(tx, worker)
	queue := queues.edit(tx, a.Queue)
	queue.Used = queue.Used.Minus(a.Resources)
	queues.put(tx, queue)
	allocations.remove(tx, a)
}

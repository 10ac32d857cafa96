package fsm

import "github.com/muster-cluster/muster/structs"

var workers = newTable("workers", func(w *structs.Worker) string { return structs.Fold(w.Node) },
	func(tx *tx, _ *structs.Worker) {
		tx.touch(AllWorkers)
		tx.touch(AllQueues)
	})

// Worker returns the named worker, or nil.
func (s *State) Worker(node string) *structs.Worker { return workers.get(s, structs.Fold(node)) }

// Workers returns the nodes that take work, by name.
func (s *State) Workers() []*structs.Worker { return workers.list(s, "") }

var sharedCapacity = newTally(workers, func(w *structs.Worker) (string, structs.Resources) { return clusterKey, w.Shared() })

// capacity returns the room that the queues share.
func (s *State) capacity() structs.Resources { return sharedCapacity.get(s, clusterKey) }

// putWorker stores a worker that may have come to suit other work than before.
func putWorker(tx *tx, w *structs.Worker) {
	recountEveryNode(tx, tx.Worker(w.Node), w)
	workers.put(tx, w)
}

// release frees a container's lease, which is its allocation.
func release(tx *tx, c *structs.Container) {
	worker := workers.edit(tx, structs.Fold(c.Node))
	worker.Free(c.Lease)
	workers.put(tx, worker)
}

func removeWorker(tx *tx, node string) {
	for _, c := range tx.liveOn(node) {
		lose(tx, new(*c), "node "+node+" is no longer in the cluster")
	}
	recountEveryNode(tx, tx.Worker(node), nil)
	workers.remove(tx, tx.Worker(node))
}

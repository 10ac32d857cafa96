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

// everyNodeFleets holds the fleets whose count is, at all times, the number of workers that suit them.
var everyNodeFleets = applications.by(func(a *structs.Application) string {
	if a.EveryNode {
		return a.Name
	}
	return ""
})

func (s *State) suits(w *structs.Worker, app *structs.Application) bool {
	return w != nil && w.Drain == nil && s.couldSuit(w, app)
}

// couldSuit overlooks a drain, during which a fleet on every node is the last to go.
func (s *State) couldSuit(w *structs.Worker, app *structs.Application) bool {
	return w.SilentSince == 0 && w.AtBest().Unsuited(app.Need(s.Template(app.Name, app.Revision))) == structs.Fits
}

func (s *State) countSuited(app *structs.Application) (n int) {
	for w := range workers.scan(s, "") {
		if s.suits(w, app) {
			n++
		}
	}
	return n
}

// recountEveryNode follows the change of one worker. Either form may be nil.
func recountEveryNode(tx *tx, before, after *structs.Worker) {
	for _, fleet := range everyNodeFleets.list(tx.State, "") {
		if was, is := tx.suits(before, fleet), tx.suits(after, fleet); was != is {
			fleet = new(*fleet)
			if is {
				fleet.Count++
			} else {
				fleet.Count--
			}
			applications.put(tx, fleet)
		}
	}
}

// isMisplaced reports whether c is of a fleet on every node, and on a node that no longer suits it.
func (s *State) isMisplaced(c *structs.Container) bool {
	fleet := everyNodeFleets.get(s, c.Application)
	return fleet != nil && c.Revision == fleet.Revision && !s.couldSuit(s.Worker(c.Node), fleet)
}

// runsOn reports whether a node has an active container of the application.
func (s *State) runsOn(application, node string) bool {
	for c := range containersByNode.scan(s, underNode(node)) {
		if c.Application == application && c.Active() {
			return true
		}
	}
	return false
}

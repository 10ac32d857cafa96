package fsm

import (
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// pooledQueues holds those that have a pool, or are below one that has.
var pooledQueues = queues.by(func(q *structs.Queue) string {
	if q.PoolCapacity != nil {
		return q.Name
	}
	return ""
})

// WithPool adds to constraints those of the queue's pool, and of its ancestors'.
func (s *State) WithPool(constraints []structs.Constraint, queue string) []structs.Constraint {
	for name := range structs.QueuePath(queue) {
		if q := s.Queue(name); q != nil && len(q.Pool) > 0 {
			constraints = slices.Concat(constraints, q.PoolConstraints())
		}
	}
	return constraints
}

// recountPools follows the change of one worker. Either form may be nil.
func recountPools(tx *tx, before, after *structs.Worker) {
	if before != nil && after != nil && before.SilentSince == after.SilentSince && reflect.DeepEqual(before.Fingerprint, after.Fingerprint) {
		return
	}
	for _, q := range pooledQueues.list(tx.State, "") {
		pool := tx.WithPool(nil, q.Name)
		q = new(*q)
		q.PoolCapacity = new(q.PoolCapacity.Minus(sharedIn(pool, before)).Plus(sharedIn(pool, after)))
		queues.put(tx, q)
	}
}

func sharedIn(pool []structs.Constraint, w *structs.Worker) structs.Quantity {
	if !w.Meets(pool) {
		return structs.Quantity{}
	}
	return w.SharedQuantity()
}

// measurePools is for a queue that is new or has another pool, and covers those below it.
func measurePools(tx *tx, top string) error {
	for _, q := range append(queues.list(tx.State, top+"."), tx.Queue(top)) {
		pool, values := tx.WithPool(nil, q.Name), map[string]string{}
		for _, c := range pool {
			if other, given := values[c.Key]; given && other != c.In[0] {
				return structs.Errorf(structs.Invalid, "queue %q would have no node: its pool has %s = %q, and one above it %q; remove one", q.Name, c.Key, other, c.In[0])
			}
			values[c.Key] = c.In[0]
		}
		q = new(*q)
		if q.PoolCapacity = nil; len(pool) > 0 {
			q.PoolCapacity = &structs.Quantity{}
			for w := range workers.scan(tx.State, "") {
				*q.PoolCapacity = q.PoolCapacity.Plus(sharedIn(pool, w))
			}
		}
		queues.put(tx, q)
		for _, app := range applicationsByQueue.list(tx.State, under(q.Name)) {
			if app = new(*app); app.EveryNode {
				app.Count = tx.countSuited(app)
			}
			note(tx, app, "the pool of its queue has changed") // which also has its master plan again
			applications.put(tx, app)
			followPool(tx, app)
		}
	}
	return nil
}

// followPool takes a fleet on every node off the nodes outside its queue's pool, since its master removes none as surplus.
func followPool(tx *tx, app *structs.Application) {
	pool := tx.WithPool(nil, app.Queue)
	if !app.EveryNode || len(pool) == 0 {
		return
	}
	for _, c := range tx.LiveContainers(app.Name) {
		if !tx.Worker(c.Node).Meets(pool) {
			drain(tx, new(*c), structs.Drain{Reason: "node " + c.Node + " is no longer in the pool of its queue"})
		}
	}
}

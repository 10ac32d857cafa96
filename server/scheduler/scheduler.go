// Package scheduler shares workers among queues and matches asks with them.
//
// It is a pure model, for one goroutine, with no clock of its own. The caller tells
// it of each change, from one consistent state: queues, then workers, containers and
// applications. Schedule counts on its proposals at once, so afterwards the caller
// sets again, from the real state, each worker, container and application that they name.
package scheduler

import (
	"container/list"

	"github.com/muster-cluster/muster/structs"
)

// Scheduler holds the queues, the workers, what runs on them and what waits.
type Scheduler struct {
	newID func(application string) string

	root   *queue
	queues map[string]*queue

	nodes    map[string]*node
	capacity structs.Resources
	// recent holds the nodes in the order of their last change, which clock counts.
	recent list.List
	clock  uint64
	views  map[string]*view

	allocs map[string]*alloc
	// victims holds the allocs that are chosen for preemption and not yet told to stop.
	victims map[string]*alloc
	// clearing counts, for each node that has any, the allocs that are on their way out.
	clearing map[*node]int

	// waiting holds the applications that lack containers or have a reason on record.
	waiting      map[string]*application
	reservations []*reservation
	// nextSurvey is when a pass may again do the work that grows with the cluster.
	nextSurvey structs.Time
}

// New returns an empty scheduler that names containers with newID.
func New(newID func(application string) string) *Scheduler {
	root := newQueue(nil)
	return &Scheduler{
		newID: newID, root: root, queues: map[string]*queue{"": root}, nodes: map[string]*node{}, views: map[string]*view{},
		allocs: map[string]*alloc{}, victims: map[string]*alloc{}, clearing: map[*node]int{}, waiting: map[string]*application{},
	}
}

var none structs.Resources

// tally adds to an entry of a map, and drops one that comes to nothing.
func tally(sums map[string]structs.Resources, key string, amount structs.Resources) {
	if sums[key] = sums[key].Plus(amount); sums[key] == none {
		delete(sums, key)
	}
}

func count[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

func times(sign int, r structs.Resources) structs.Resources {
	if sign < 0 {
		return none.Minus(r)
	}
	return r
}

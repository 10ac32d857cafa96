package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sort"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllQueues covers the queues, with the work in them and the room that they share.
var AllQueues = Topic{kindList, "queues"}

var queues = newTable("queues", func(q *structs.Queue) string { return q.Name },
	func(tx *tx, _ *structs.Queue) { tx.touch(AllQueues) })

// Queue returns the named queue, or nil.
func (s *State) Queue(name string) *structs.Queue { return queues.get(s, name) }

// Queues returns all queues by name, and so each after its parent.
func (s *State) Queues() []*structs.Queue { return queues.list(s, "") }

// QueueStatuses sums up every queue. Each is followed by those below it.
func (s *State) QueueStatuses() []view.QueueStatus {
	all := s.Queues()
	slices.SortFunc(all, func(a, b *structs.Queue) int { return slices.Compare(pathOf(a.Name), pathOf(b.Name)) })
	statuses := make([]view.QueueStatus, len(all))
	for i, q := range all {
		unfinished, bounds, used := s.unfinishedIn(q.Name), s.bounds(q), s.usedBy(q)
		status := view.QueueStatus{
			Queue: *q, Bounds: structs.Bounds{Guarantee: bounds.Guarantee.Resources, Max: bounds.Max.Resources},
			State: "running", Applications: unfinished.applications, Waiting: unfinished.missing,
		}
		for _, kind := range slices.Sorted(maps.Keys(bounds.Max.Plus(used).Counted)) {
			status.Counted = append(status.Counted, view.CountedShare{Name: kind, Used: used.Counted[kind], Guarantee: bounds.Guarantee.Counted[kind], Max: bounds.Max.Counted[kind]})
		}
		if s.stoppedAbove(q.Name) != nil {
			if status.State = "stopped"; status.Applications > 0 || q.Used != (structs.Resources{}) {
				status.State = "draining"
			}
		}
		statuses[i] = status
	}
	return statuses
}

func pathOf(queue string) []string {
	path := slices.Collect(structs.QueuePath(queue))
	slices.Reverse(path)
	return path
}

func (s *State) noSuchQueue(code structs.Code, name string) error {
	var names []string
	for q := range queues.scan(s, "") {
		names = append(names, q.Name)
	}
	return view.NoSuchQueue(code, name, names)
}

func (s *State) firstChild(queue string) *structs.Queue { return queues.first(s, queue+".") }

func createDefaultQueue(tx *tx) {
	spec := structs.QueueSpec{Name: structs.DefaultQueue}
	if err := cmp.Or(spec.Normalize(), defineQueue(tx, spec), shareOut(tx)); err != nil {
		panic(err)
	}
}

func defineQueues(tx *tx, specs []structs.QueueSpec, expected map[string]uint64) (applied []wire.Applied, _ error) {
	if len(specs) == 0 {
		return nil, nil
	}
	var repooled []string
	for _, spec := range specs {
		before, action := tx.Queue(spec.Name), "updated"
		if before == nil || !maps.Equal(before.Pool, spec.Pool) {
			repooled = append(repooled, spec.Name)
		}
		if err := wire.CheckExpected(expected, structs.QueueKind, spec.Name, cmp.Or(before, &structs.Queue{}).SpecIndex); err != nil {
			return nil, err
		}
		if spec.Name == structs.DefaultQueue {
			spec.Guarantee = before.Guarantee
		}
		if before == nil {
			action = "created"
		} else if reflect.DeepEqual(before.QueueSpec, spec) {
			action = "unchanged"
		}
		if err := defineQueue(tx, spec); err != nil {
			return nil, err
		}
		applied = append(applied, wire.Applied{Kind: structs.QueueKind, Name: spec.Name, Action: action, SpecIndex: tx.Queue(spec.Name).SpecIndex})
	}
	for _, spec := range specs {
		if parent := structs.ParentQueue(spec.Name); parent != "" && tx.Queue(parent) == nil {
			return nil, structs.Errorf(structs.Invalid, "queue %q has no parent; define queue %q too", spec.Name, parent)
		}
	}
	for _, name := range repooled {
		if err := measurePools(tx, name); err != nil {
			return nil, err
		}
	}
	return applied, shareOut(tx)
}

func defineQueue(tx *tx, spec structs.QueueSpec) error {
	queue := cmp.Or(queues.edit(tx, spec.Name), &structs.Queue{})
	if !reflect.DeepEqual(queue.QueueSpec, spec) {
		queue.QueueSpec, queue.SpecIndex = spec, tx.index
	}
	if queues.put(tx, queue); queues.size(tx.State) > structs.MaxQueues {
		return structs.Errorf(structs.Invalid, "queue %q is one more than the limit of %d; delete another", spec.Name, structs.MaxQueues)
	}
	return nil
}

// shareOut checks the guarantees of each set of siblings, and gives the default queue the rest.
func shareOut(tx *tx) error {
	siblings := map[string][]*structs.QueueSpec{}
	for q := range queues.scan(tx.State, "") {
		if parent := structs.ParentQueue(q.Name); q.Name != structs.DefaultQueue {
			siblings[parent] = append(siblings[parent], &q.QueueSpec)
		}
	}
	for _, parent := range slices.Sorted(maps.Keys(siblings)) {
		if err := checkPromised(siblings[parent]); err != nil {
			return err
		}
	}
	rest, given := queues.edit(tx, structs.DefaultQueue), structs.Promised(siblings[""])
	rest.Guarantee = structs.Share{CPU: min(structs.Whole-given.CPU, rest.Max.CPU), Memory: min(structs.Whole-given.Memory, rest.Max.Memory)}
	queues.put(tx, rest)
	return nil
}

// checkPromised names the first of the siblings with which they come to too much.
func checkPromised(siblings []*structs.QueueSpec) error {
	last := sort.Search(len(siblings), func(i int) bool {
		sum := structs.Promised(siblings[:i+1])
		return max(sum.CPU, sum.Memory) > structs.Whole
	})
	if last == len(siblings) {
		return nil
	}
	return structs.Errorf(structs.Invalid, "the guarantees of queue %q and its siblings come to %s or more, and at most 100%% can be given; lower one (`muster queues` lists them)",
		siblings[last].Name, structs.Promised(siblings[:last+1]))
}

// checkParents makes sure that none of the queues, nor their parents, has both children and what only a leaf may have.
func checkParents(tx *tx, specs []structs.QueueSpec) error {
	for _, spec := range specs {
		for name := range structs.QueuePath(spec.Name) {
			child := tx.firstChild(name)
			if child == nil {
				continue
			}
			if setting := tx.Queue(name).LeafSetting(); setting != "" {
				return structs.Errorf(structs.Invalid, "queue %q has children, so it takes no %s; set that on %q instead", name, setting, child.Name)
			}
			if err := vacate(tx, name); err != nil {
				return fmt.Errorf("queue %q can have either children or applications, and %w", name, err)
			}
		}
	}
	return nil
}

// vacate forgets the spent jobs in a queue, and fails if anything else is in it.
func vacate(tx *tx, queue string) error {
	for _, app := range applicationsByQueue.list(tx.State, under(queue)) {
		if !tx.isSpent(app) && (app.Run == nil || app.Unfinished() || tx.hasLiveContainers(app.Name)) {
			return structs.Errorf(structs.Conflict, "%s %q is in it; delete that, or apply it to another queue", app.Kind, app.Name)
		}
		removeApplication(tx, app)
	}
	return nil
}

// DeleteQueue removes a queue that has neither children nor applications.
var DeleteQueue = newCommand(40, "delete a queue", 1, func(tx *tx, in *structs.Named) (structs.None, error) {
	queue, child := tx.Queue(in.Name), tx.firstChild(in.Name)
	switch {
	case queue == nil:
		return structs.None{}, tx.noSuchQueue(structs.NotFound, in.Name)
	case in.Name == structs.DefaultQueue:
		return structs.None{}, structs.Errorf(structs.Invalid, "queue %q always exists; to keep work out of it, apply it with stopped = true", in.Name)
	case child != nil:
		return structs.None{}, structs.Errorf(structs.Conflict, "queue %q is not empty: delete queue %q first", in.Name, child.Name)
	}
	if err := vacate(tx, in.Name); err != nil {
		return structs.None{}, fmt.Errorf("queue %q is not empty: %w", in.Name, err)
	}
	queues.remove(tx, queue)
	return structs.None{}, shareOut(tx)
})

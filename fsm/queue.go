package fsm

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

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
	capacity, all := s.capacity(), s.Queues()
	slices.SortFunc(all, func(a, b *structs.Queue) int { return slices.Compare(pathOf(a.Name), pathOf(b.Name)) })
	statuses := make([]view.QueueStatus, len(all))
	for i, q := range all {
		unfinished := s.unfinishedIn(q.Name)
		status := view.QueueStatus{
			Queue: *q, Bounds: s.bounds(q.Name, capacity), State: "running", Applications: unfinished.applications, Waiting: unfinished.missing,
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
	for _, spec := range specs {
		before, action := tx.Queue(spec.Name), "updated"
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
	sums := map[string]structs.Share{}
	for q := range queues.scan(tx.State, "") {
		if q.Name == structs.DefaultQueue {
			continue
		}
		parent := structs.ParentQueue(q.Name)
		sum := structs.Share{CPU: sums[parent].CPU + q.Guarantee.CPU, Memory: sums[parent].Memory + q.Guarantee.Memory}
		if sums[parent] = sum; max(sum.CPU, sum.Memory) > structs.Whole {
			return structs.Errorf(structs.Invalid,
				"the guarantees of queue %q and its siblings come to %s or more, and at most 100%% can be given; lower one (`muster queues` lists them)", q.Name, sum)
		}
	}
	rest := queues.edit(tx, structs.DefaultQueue)
	rest.Guarantee = structs.Share{CPU: min(structs.Whole-sums[""].CPU, rest.Max.CPU), Memory: min(structs.Whole-sums[""].Memory, rest.Max.Memory)}
	queues.put(tx, rest)
	return nil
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
		if !tx.isSpent(app) {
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

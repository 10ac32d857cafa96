package structs

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// DefaultQueue always exists, takes the applications that name no other, and is
// guaranteed what its siblings leave.
const DefaultQueue = "default"

// Defaults and limits of queues.
const (
	DefaultMasterShare = Whole / 10
	DefaultMaxGrace    = 30 * Second
	MaxQueues          = 1000
	MaxQueueDepth      = 8
)

// Order says which of a queue's applications of one priority and kind is served first.
type Order string

// The orders.
const (
	// Fair serves the one with the smallest dominant share.
	Fair Order = "fair"
	// FIFO serves the oldest.
	FIFO Order = "fifo"
)

// QueueSpec describes a queue. A field that is left zero takes its default.
type QueueSpec struct {
	// Name is a path: "eng.batch" is a child of "eng".
	Name string `codec:"name" setting:"-"`
	// Guarantee is a share of the parent's guarantee, and Max of the parent's max.
	Guarantee Share `codec:"guarantee" setting:",zero"`
	Max       Share `codec:"max"`
	// UserMax is the share of Max that one user may hold, and MasterShare the percentage for masters' own containers.
	UserMax     Share   `codec:"user_max"`
	MasterShare Percent `codec:"master_share"`
	Priority    int     `codec:"priority,omitempty" setting:",zero"`
	// Order is "fair" or "fifo".
	Order Order `codec:"order"`
	// An unfinished application beyond MaxApplications is refused, and one beyond MaxRunning waits. Zero is no limit.
	MaxApplications int `codec:"max_applications,omitempty"`
	MaxRunning      int `codec:"max_running,omitempty"`
	// ReclaimAfter, if set, lets preemption take a held container this long after warning it.
	ReclaimAfter Duration `codec:"reclaim_after,omitempty"`
	// MaxGrace bounds the time that a preempted container has to stop. Zero is 30 seconds.
	MaxGrace Duration `codec:"max_grace,omitempty" json:",omitempty" since:"2"`
	// MaxPriority is how far, up or down, an application's priority counts against other users'. Beyond that it orders only its own user's.
	MaxPriority int `codec:"max_priority,omitempty" json:",omitempty" setting:",zero" since:"2"`
	// Pool keeps its work to the nodes that have this metadata, and makes its shares ones of those nodes.
	Pool map[string]string `codec:"pool,omitempty" json:",omitempty" since:"2"`
	// Stopped refuses new applications, here and below, and lets the others finish.
	Stopped bool `codec:"stopped,omitempty"`
	// Labels are the administrator's notes.
	Labels map[string]string `codec:"labels,omitempty" json:",omitempty"`
}

// Normalize fills in the defaults and checks the result. A refusal is a *FieldError.
func (q *QueueSpec) Normalize() error {
	for _, limit := range []*Percent{&q.Max.CPU, &q.Max.Memory, &q.UserMax.CPU, &q.UserMax.Memory} {
		*limit = cmp.Or(*limit, Whole)
	}
	q.MasterShare, q.Order = cmp.Or(q.MasterShare, DefaultMasterShare), keyword(q.Order, Fair)
	switch g := q.Guarantee; {
	case slices.ContainsFunc([]Percent{g.CPU, g.Memory, q.Max.CPU, q.Max.Memory, q.UserMax.CPU, q.UserMax.Memory, q.MasterShare},
		func(p Percent) bool { return !p.valid() }):
		return FieldPath{"guarantee"}.Refuse("each share must be from 0%% to 100%%")
	case q.Name == DefaultQueue && g != Share{}:
		return FieldPath{"guarantee"}.Refuse("queue %s is guaranteed what the others leave; change theirs instead", DefaultQueue)
	case g.CPU > q.Max.CPU || g.Memory > q.Max.Memory:
		return FieldPath{"max"}.Refuse("%s is less than the guarantee of %s; raise it, or lower the guarantee", q.Max, g)
	case q.Order != Fair && q.Order != FIFO:
		return FieldPath{"order"}.Refuse(`%q is neither "fair" nor "fifo"`, q.Order)
	}
	return cmp.Or(
		ValidateQueueName(q.Name),
		validateLabels(q.Labels),
		q.validatePool(),
		ValidateRange(FieldPath{"max_priority"}, q.MaxPriority, 0, MaxPriority),
		ValidateRange(FieldPath{"priority"}, q.Priority, -MaxPriority, MaxPriority),
		ValidateRange(FieldPath{"max_applications"}, q.MaxApplications, 0, MaxCount),
		ValidateRange(FieldPath{"max_running"}, q.MaxRunning, 0, MaxCount),
		ValidateDuration(FieldPath{"reclaim_after"}, q.ReclaimAfter, 0),
		ValidateDuration(FieldPath{"max_grace"}, q.PreemptionGrace(), Millisecond),
	)
}

// PreemptionGrace returns the longest that one of the queue's containers may take to stop when it is preempted.
func (q *QueueSpec) PreemptionGrace() Duration { return cmp.Or(q.MaxGrace, DefaultMaxGrace) }

// ValidateQueueName checks the form of a name, whether or not there is such a queue.
func ValidateQueueName(name string) error {
	switch parts := strings.Split(name, "."); {
	case slices.ContainsFunc(parts, func(part string) bool { return !dnsLabel.MatchString(part) }):
		return FieldPath{"name"}.Refuse("%q cannot name a queue; %s, and a dot after a parent's name", name, labelRule)
	case len(parts) > MaxQueueDepth:
		return FieldPath{"name"}.Refuse("queues nest at most %d deep", MaxQueueDepth)
	case len(parts) > 1 && parts[0] == DefaultQueue:
		return FieldPath{"name"}.Refuse("queue %s takes the work that names no queue, so it has no children", DefaultQueue)
	}
	return nil
}

// LeafSetting names a setting in use that means nothing for a queue with children, or returns "".
func (q *QueueSpec) LeafSetting() string {
	switch {
	case q.Order != Fair:
		return "order"
	case q.ReclaimAfter != 0:
		return "reclaim_after"
	case q.MaxGrace != 0:
		return "max_grace"
	case q.MaxPriority != 0:
		return "max_priority"
	case q.MasterShare != DefaultMasterShare:
		return "master_share"
	}
	return ""
}

// Capped reports whether the queue's max is tighter than its parent's.
func (q *QueueSpec) Capped() bool { return q.Max != Evenly(Whole) }

// Bounds is a queue's guarantee and max as amounts.
type Bounds struct {
	Guarantee, Max Resources
}

// Allotment is Bounds with the counted resources.
type Allotment struct {
	Guarantee, Max Quantity
}

// Allot works out a queue's bounds from the room that it shares in. The path runs from the top queue down to it.
func Allot(path []*QueueSpec, capacity Quantity) Allotment {
	a := Allotment{Guarantee: capacity, Max: capacity}
	for _, q := range path {
		a = Allotment{Guarantee: q.Guarantee.OfQuantity(a.Guarantee), Max: q.Max.OfQuantity(a.Max)}
	}
	return a
}

// ParentQueue returns the name of a queue's parent, or "" for one at the top.
func ParentQueue(name string) string { return name[:max(strings.LastIndexByte(name, '.'), 0)] }

// QueuePath yields a queue's name and then those of its ancestors.
func QueuePath(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := name; at != "" && yield(at); {
			at = ParentQueue(at)
		}
	}
}

// Queue is a share of the cluster. Applications are submitted to those without children.
type Queue struct {
	QueueSpec
	// Used is the room of the charged containers in the queue and below it.
	Used Resources `codec:"used"`
	// PoolCapacity is the room of the nodes in touch that are in its pool and its ancestors'. It is nil if none of those has a pool.
	PoolCapacity *Quantity `codec:"pool_capacity,omitempty" json:",omitempty" since:"2"`
	// SpecIndex moves only when the queue is applied with a change. See Expect.
	SpecIndex uint64 `codec:"spec_index"`
	RaftIndex
}

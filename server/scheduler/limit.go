package scheduler

import (
	"fmt"

	"github.com/muster-cluster/muster/structs"
)

// limit is one of a queue's settings that can hold an ask back, however much room there is.
type limit struct {
	// binds reports whether q forbids the ask to add more.
	binds   func(q *queue, a *ask, more structs.Resources) bool
	explain func(q *queue, a *ask) string
}

// limits has the max first. It alone can be relieved by preempting another queue.
var limits = []limit{{
	binds: func(q *queue, _ *ask, more structs.Resources) bool { return !q.allows(q.claimed().Plus(more)) },
	explain: func(q *queue, a *ask) string {
		return explainCeiling(a, "queue "+q.Name, q.claimed(), q.bounds.Max, "max")
	},
}, {
	binds: func(q *queue, a *ask, more structs.Resources) bool {
		return q.UserMax != structs.Evenly(structs.Whole) && !q.byUser[a.user].Plus(more).Within(q.UserMax.Of(q.bounds.Max))
	},
	explain: func(q *queue, a *ask) string {
		return explainCeiling(a, fmt.Sprintf("in queue %s, user %q", q.Name, a.user), q.byUser[a.user], q.UserMax.Of(q.bounds.Max), "user_max")
	},
}, {
	binds: func(q *queue, a *ask, _ structs.Resources) bool {
		return q.MaxRunning > 0 && len(q.byApplication) >= q.MaxRunning && q.byApplication[a.application] == none
	},
	explain: func(q *queue, _ *ask) string {
		return fmt.Sprintf("queue %s runs %s and has max_running = %d; wait for one to end, or raise that",
			q.Name, structs.Plural(len(q.byApplication), "application"), q.MaxRunning)
	},
}, {
	// Masters could fill a queue and all wait for ever for their workers. One is always let in.
	binds: func(q *queue, a *ask, more structs.Resources) bool {
		return a.master && q.masters != none && more != none && !q.masters.Plus(more).Within(q.mastersMax())
	},
	explain: func(q *queue, _ *ask) string {
		return fmt.Sprintf("masters in queue %s use %s of the %s that they may; wait for one to end, or raise master_share", q.Name, q.masters, q.mastersMax())
	},
}}

func (q *queue) mastersMax() structs.Resources { return structs.Evenly(q.MasterShare).Of(q.bounds.Max) }

// limitedBy returns the first of the limits that forbids the ask to add more, and its queue, or nil.
func (a *ask) limitedBy(limits []limit, more structs.Resources) (*limit, *queue) {
	for q := range a.queue.path() {
		for i := range limits {
			if limits[i].binds(q, a, more) {
				return &limits[i], q
			}
		}
	}
	return nil, nil
}

// allowed reports whether the ask may have one more container.
func (a *ask) allowed() bool {
	l, _ := a.limitedBy(limits, a.addition())
	return l == nil
}

// overbooked returns the queue, at or above q, that would pass its max with more, even once its going allocs have ended.
func (q *queue) overbooked(more structs.Resources) *queue {
	for at := range q.path() {
		if !at.allows(at.staying().Plus(at.reserved).Plus(more)) {
			return at
		}
	}
	return nil
}

package scheduler

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs/wire"
)

// settleVictims spares each victim that the reservations can do without, the most
// missed first, and warns or takes the rest. So preemption takes no more than is
// needed, and a notice is lifted when the need for it passes.
func (p *pass) settleVictims() {
	for _, t := range slices.Backward(slices.SortedFunc(maps.Values(p.victims), leastMissed)) {
		if len(p.round.Preemptions) >= wire.MaxRoundItems {
			p.wake(p.now)
			return
		}
		if step := p.stepFor(t); step != "" {
			p.round.Preemptions = append(p.round.Preemptions, wire.Preemption{Container: t.id, For: t.wantedBy, Step: step})
		}
	}
}

func (p *pass) stepFor(t *alloc) wire.Step {
	notice, warning := t.container.Notice, t.warning
	if t.container.Held() {
		warning = max(warning, t.queue.ReclaimAfter)
	}
	if p.spare(t); t.protected() || t.queue.used.Within(t.queue.bounds.Guarantee) || !t.isInTheWay() {
		if notice == nil {
			return ""
		}
		return wire.StepSpare
	}
	switch p.choose(t, t.wantedBy); {
	case warning == 0, notice != nil && p.now >= notice.At.Add(warning):
		return wire.StepTake
	case notice == nil:
		return wire.StepWarn
	}
	p.wake(notice.At.Add(warning))
	return ""
}

// isInTheWay reports whether some firm reservation cannot be filled while the alloc stays.
func (t *alloc) isInTheWay() bool {
	if _, unmet := t.node.prospect(); len(unmet) > 0 {
		return true
	}
	for q := range t.queue.path() {
		if q.reserved != t.queue.reserved && !q.allows(q.staying().Plus(q.reserved)) {
			return true
		}
	}
	return false
}

// expectRemovals counts the containers that their masters are removing as going, so that no other is preempted for the same room.
func (p *pass) expectRemovals() {
	for _, r := range p.round.Removals {
		if t := p.allocs[r.Container]; t != nil && (r.Drain.Force || !t.container.Held()) {
			if delete(p.victims, t.id); !t.going {
				p.setGoing(t, true)
			}
		}
	}
}

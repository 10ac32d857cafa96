package fsm

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// preempt takes one step. Whatever the leader saw, it takes a held container only
// once that has been warned for as long as its queue's reclaim_after.
func preempt(tx *tx, p wire.Preemption) bool {
	c := containers.edit(tx, p.Container)
	if c == nil || !c.Charged() || c.Stop != nil && !tx.Lingers(c) {
		return false
	}
	switch reclaimAfter := tx.Queue(c.Queue).ReclaimAfter; {
	case p.Step == wire.StepSpare:
		c.Notice = nil
		putContainer(tx, c)
	case c.Held() && reclaimAfter == 0:
		return false
	case p.Step == wire.StepWarn && c.Notice == nil:
		c.Notice = &structs.Notice{For: p.For, At: tx.now}
		putContainer(tx, c)
		noteOf(tx, c, "warned that queue "+p.For+" wants its room")
	case p.Step != wire.StepTake, c.Held() && (c.Notice == nil || tx.now < c.Notice.At.Add(reclaimAfter)):
		return false
	default:
		reason := "preempted for the guarantee of queue " + p.For
		noteOf(tx, c, reason)
		d := structs.Drain{Reason: reason, Force: c.Held(), Outcome: structs.PhasePreempted}
		if tx.Format() >= structs.Format2 {
			d.MaxGrace = tx.Queue(c.Queue).PreemptionGrace()
		}
		drain(tx, c, d)
	}
	return true
}

// Lingers reports whether a container is stopping, but may take longer than a preemption would let it.
func (s *State) Lingers(c *structs.Container) bool {
	return c.Stop != nil && c.Charged() && s.outlasts(c, s.Queue(c.Queue).PreemptionGrace())
}

func (s *State) outlasts(c *structs.Container, bound structs.Duration) bool {
	return s.Format() >= structs.Format2 && c.Stop.Within(bound) != c.Stop
}

// noteOf adds an event about a container to its application, if that still exists.
func noteOf(tx *tx, c *structs.Container, what string) {
	if app := applications.edit(tx, c.Application); app != nil {
		note(tx, app, "%s", describe(c, what))
		applications.put(tx, app)
	}
}

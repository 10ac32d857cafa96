package runner

import (
	"context"

	"github.com/muster-cluster/muster/agent/keeper"
	"github.com/muster-cluster/muster/structs"
)

const stoppedEarly = "it was stopped before it started"

// receive takes in one message of the leader's stream. It does not block. leaving
// says whether the report that the stream follows said so.
func (r *Runner) receive(ctx context.Context, message structs.Assignments, leaving bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed := make(map[string]bool, len(message.Containers))
	for _, a := range message.Containers {
		listed[a.Container.ID] = true
		r.assign(a)
	}
	for _, id := range message.Forgotten {
		if c := r.containers[id]; c != nil {
			r.forget(c)
		}
	}
	if message.Full {
		for id, c := range r.containers {
			if !listed[id] {
				r.forget(c)
			}
		}
		r.emptying = leaving
		r.settled.raise()
	}
	for _, call := range message.Calls {
		r.helpers.Go(func() { r.answer(ctx, call) })
	}
}

func (r *Runner) assign(a structs.Assignment) {
	want := a.Container
	c := r.containers[want.ID]
	if c == nil {
		c = r.admit(a)
	}
	c.forgotten, c.disowned = false, want.Ended()
	if c.orders = want.Orders(); c.stopping() {
		c.endChecks()
	}
	r.toKeeper.Add(want.ID)
	if c.unstarted() && (want.Ended() || want.Stop != nil) {
		r.end(c, structs.ExitUnknown, stoppedEarly)
	}
	switch {
	case c.Ended() && want.Ended():
		r.noteExitReported(c)
	case c.Ended() || want.Ended(): // one side has missed something
		c.exitReported = false
		r.toReport.Add(want.ID)
	}
}

// admit adds a container that the node has no record of.
func (r *Runner) admit(a structs.Assignment) *container {
	want := a.Container
	c := &container{Record: keeper.Record{Identity: want.Identity}}
	r.containers[want.ID] = c
	switch {
	case want.Started():
		r.end(c, structs.ExitUnknown, "node "+r.cfg.Node+" no longer has it")
	case want.Ended() || want.Stop != nil:
		r.end(c, structs.ExitUnknown, stoppedEarly)
	case a.Template == nil:
		r.end(c, structs.ExitUnknown, "its definition was gone before it started")
	default:
		r.beginPreparing(c, a.Template)
	}
	return c
}

// forget never stops a container. One that runs is reported, so that the leader adopts it.
func (r *Runner) forget(c *container) {
	c.forgotten, c.disowned = true, true
	if c.unstarted() {
		r.end(c, structs.ExitUnknown, "it was withdrawn before it started")
	}
	if c.exitReported {
		r.toFree.Add(c.id())
	} else {
		r.toReport.Add(c.id())
	}
}

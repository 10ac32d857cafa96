package runner

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const stoppedEarly = "it was stopped before it started"

// receive takes in one message of the leader's stream. It does not block. leaving
// says whether the report that the stream follows said so.
func (r *Runner) receive(ctx context.Context, message wire.Assignments, leaving bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.format = max(r.format, message.Format)
	r.volumes.Receive(message)
	for _, a := range message.Containers {
		if slot := a.Slot - 1; slot >= 0 && slot < len(r.templates) {
			a.Template = cmp.Or(a.Template, r.templates[slot])
			r.templates[slot] = a.Template
		}
		r.assign(a)
	}
	for _, id := range message.Unchanged {
		c := r.containers[id]
		if c == nil {
			r.cursor = nil
			return fmt.Errorf("the leader counts on the node to know container %s", id)
		}
		c.assigned = true
	}
	for _, id := range message.Forgotten {
		if c := r.containers[id]; c != nil {
			r.forget(c)
		}
	}
	if message.Full {
		for _, c := range r.containers {
			if !c.assigned {
				r.forget(c)
			}
		}
		r.inTouch.Store(true)
		r.emptying = leaving
		r.settled.raise()
	}
	for _, call := range message.Calls {
		r.helpers.Go(func() { r.answer(ctx, call) })
	}
	r.cursor = cmp.Or(message.Cursor, r.cursor)
	if message.Format >= structs.Format2 && len(message.Features) == 0 {
		r.cursor = nil
		return errNewFingerprint // it was made before the cluster could store all of it
	}
	return nil
}

func (r *Runner) assign(a wire.Assignment) {
	want := a.Container
	c := r.containers[want.ID]
	if c == nil {
		c = r.admit(a)
	}
	if a.Template != nil && a.Template.HasCommandChecks() {
		c.template = a.Template
	}
	c.forgotten, c.disowned, c.wasReady, c.queue = false, want.Ended(), want.WasReady, want.Queue
	c.assigned, c.leadersVersion, c.writes, c.login = true, a.GameVersion, want.Writes, cmp.Or(a.Login, c.login)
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
func (r *Runner) admit(a wire.Assignment) *container {
	want := a.Container
	c := &container{Record: keeper.Record{Identity: want.Identity}, queue: want.Queue}
	r.containers[want.ID] = c
	switch {
	case want.Started():
		r.end(c, structs.ExitUnknown, "node "+r.cfg.Node+" no longer has it")
	case want.Ended() || want.Stop != nil:
		r.end(c, structs.ExitUnknown, stoppedEarly)
	case a.Template == nil:
		r.end(c, structs.ExitUnknown, "its definition was gone before it started")
	default:
		r.beginPreparing(c, a.Template, a.CoversVolumes)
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

package dispatch

import (
	"context"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/dirty"
	"github.com/muster-cluster/muster/structs"
)

// stream is one node's connection. It queues only the IDs of what has changed, so
// a slow node costs no more memory than it has containers.
type stream struct {
	ctx        context.Context
	end        context.CancelCauseFunc
	changed    dirty.Signal
	containers *dirty.Set
	calls      chan structs.NodeCall
	// waiting holds where each call's answer goes. The dispatcher's lock guards it.
	waiting map[uint64]chan *structs.NodeAnswer
}

func newStream(ctx context.Context, end context.CancelCauseFunc) *stream {
	changed := dirty.NewSignal()
	return &stream{
		ctx: ctx, end: end, changed: changed, containers: dirty.NewSet(changed),
		calls: make(chan structs.NodeCall), waiting: map[uint64]chan *structs.NodeAnswer{},
	}
}

func (s *stream) serve(node string, state func() *fsm.State, send func(structs.Assignments) error) error {
	message := everything(state(), node)
	for {
		if message.Full || len(message.Containers)+len(message.Forgotten)+len(message.Calls) > 0 {
			if err := send(message); err != nil {
				return err
			}
		}
		var calls []structs.NodeCall
		select {
		case <-s.changed:
		case call := <-s.calls:
			calls = append(calls, call)
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
		// A call goes with the changes before it, so that the node knows the container it names.
		ids := s.containers.Take()
		message = changes(state(), ids)
		message.Calls = calls
	}
}

func everything(state *fsm.State, node string) structs.Assignments {
	message := structs.Assignments{Full: true}
	for _, c := range state.ContainersOn(node) {
		message.Containers = append(message.Containers, assignment(state, c))
	}
	return message
}

func changes(state *fsm.State, ids []string) (message structs.Assignments) {
	for _, id := range ids {
		if c := state.Container(id); c != nil {
			message.Containers = append(message.Containers, assignment(state, c))
		} else {
			message.Forgotten = append(message.Forgotten, id)
		}
	}
	return message
}

func assignment(state *fsm.State, c *structs.Container) structs.Assignment {
	a := structs.Assignment{Container: c}
	if phase := c.Phase(); phase == structs.PhasePending || phase == structs.PhaseStarting {
		a.Template = state.TemplateOf(c)
	}
	return a
}

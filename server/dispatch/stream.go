package dispatch

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// volumeMark starts the name of a directory of volumes, where that stands among the IDs of containers.
const volumeMark = "/"

// Stream is one node's connection. It queues only the IDs of what has changed, so
// a slow node costs no more memory than it has containers.
type Stream struct {
	node string
	of   *Dispatcher
	// resumed is the cursor that the node came with, or zero. cursor is what it has once all that is pending has been sent.
	resumed, cursor wire.Cursor
	// format is the cluster's as the node was last told it, and 0 before the first message.
	format int
	// pending holds the IDs that are being sent, and listing all those of the full list until that is complete.
	pending, listing []string
	templates        templateSlots

	ctx context.Context
	end context.CancelCauseFunc
	// urgent is raised beside changed, for all but a new container.
	changed, urgent dirty.Signal
	slot            slot
	containers      *dirty.Set
	calls           chan wire.NodeCall
	// waiting holds where each call's answer goes. The dispatcher's lock guards it.
	waiting map[uint64]chan *wire.NodeAnswer
}

func newStream(ctx context.Context, f *wire.Following, of *Dispatcher) *Stream {
	ctx, end := context.WithCancelCause(ctx)
	changed := dirty.NewSignal()
	return &Stream{
		node: structs.Fold(f.Name), of: of, resumed: cmp.Or(f.Resume, &wire.Resumption{}).Cursor, ctx: ctx, end: end,
		changed: changed, urgent: dirty.NewSignal(), containers: dirty.NewSet(changed), slot: slot{window: of.window},
		calls: make(chan wire.NodeCall), waiting: map[uint64]chan *wire.NodeAnswer{},
	}
}

func (s *Stream) serve(send func(wire.Assignments) error) error {
	defer s.slot.release()
	for calls := []wire.NodeCall(nil); s.Err() == nil; calls = s.await() {
		s.changed.Lower()
		s.urgent.Lower()
		sent := false
		// A call goes after the changes before it, so that the node knows the container it names.
		for message, due := s.Next(); s.Err() == nil && (due || calls != nil); message, due = s.Next() {
			if len(s.pending) == 0 {
				message.Calls, calls = calls, nil
			}
			if err := send(message); err != nil {
				return err
			}
			if sent = true; len(s.pending) == 0 {
				break
			}
		}
		if !sent {
			s.slot.release()
		}
	}
	return s.Err()
}

// await returns when there may be something to send, with any call that is. New containers alone wait for a slot.
func (s *Stream) await() []wire.NodeCall {
	var window chan<- struct{}
	for changed := s.changed; ; {
		select {
		case <-changed:
			if !s.slot.held.Load() {
				changed, window = nil, s.slot.window // to wake for the next would lose its place in the line
				continue
			}
		case window <- struct{}{}:
			s.slot.hold()
		case <-s.urgent:
		case call := <-s.calls:
			return []wire.NodeCall{call}
		case <-s.ctx.Done():
		}
		return nil
	}
}

// Next returns the next message, and whether it is worth sending. All the node's assignments come first, and then what has changed.
func (s *Stream) Next() (message wire.Assignments, due bool) {
	if len(s.pending) == 0 {
		s.cursor.Index = max(s.cursor.Index, s.of.observed.Load()) // before the IDs are taken, which then cover it
		s.pending = s.containers.Take()
	}
	state, first := s.of.state(), s.format == 0
	if first {
		message.Unchanged = s.list(state)
	}
	worker := cmp.Or(state.Worker(s.node), &structs.Worker{})
	if format := state.Format(); format != s.format {
		s.format, message.Format, message.Features = format, format, worker.Features
	}
	due, splits := message.Format != 0 || len(s.pending) > 0, worker.Has(structs.FeatureSplitAssignments)
	for size := 0; len(s.pending) > 0 && size < wire.MessageBytes; s.pending = s.pending[1:] {
		dir, isVolume := strings.CutPrefix(s.pending[0], volumeMark)
		switch c := state.Container(s.pending[0]); {
		case isVolume:
			order := state.VolumeOrder(s.node, dir)
			order.Login = loginOf(state, order.Template)
			message.Volumes, size = append(message.Volumes, order), size+structs.Wire.Size(&order)
		case c == nil:
			message.Forgotten, size = append(message.Forgotten, s.pending[0]), size+len(s.pending[0])
		case !c.Vacant(): // a node hears of a grant only once there is something to start, or to end
			a := assignment(state, c)
			if splits {
				s.templates.refer(&a)
			}
			if message.Containers = append(message.Containers, a); len(s.pending) > 1 { // the last ends the message anyway
				size += structs.Wire.Size(&a)
			}
		}
	}
	if message.Full = len(s.pending) == 0 && (first || s.listing != nil); message.Full {
		if !first && !splits {
			message.Containers = append(message.Containers, reminders(state, s.listing)...)
		}
		s.listing = nil
	}
	if len(s.pending) == 0 && s.format >= structs.Format2 && s.cursor.Epoch == state.Epoch() {
		message.Cursor = new(s.cursor)
	}
	return message, due
}

// list queues all that the node has, but for the containers that it has heard of as they are, which it returns.
func (s *Stream) list(state *fsm.State) (unchanged []string) {
	s.listing = structs.Each(state.VolumeDirsOn(s.node), func(dir string) string { return volumeMark + dir })
	for _, c := range state.ContainersOn(s.node) {
		if c.ModifyIndex <= s.resumed.Index && s.resumed.Epoch == state.Epoch() && c.Started() { // one that has yet to start may have a new login
			unchanged = append(unchanged, c.ID)
		} else {
			s.listing = append(s.listing, c.ID)
		}
	}
	s.pending, s.cursor = s.listing, wire.Cursor{Epoch: state.Epoch(), Index: state.Index()}
	return unchanged
}

// Err says why the stream has ended, or is nil.
func (s *Stream) Err() error { return context.Cause(s.ctx) }

// reminders repeat a list that came in parts, for a node that would take its last part for the whole.
func reminders(state *fsm.State, ids []string) (all []wire.Assignment) {
	for _, id := range ids {
		if c := state.Container(id); c != nil && !c.Vacant() {
			all = append(all, assignment(state, c))
			all[len(all)-1].Template, all[len(all)-1].Login = nil, nil
		}
	}
	return all
}

// assignment leaves out what the node itself has reported.
func assignment(state *fsm.State, c *structs.Container) wire.Assignment {
	a := wire.Assignment{Container: new(*c)}
	a.Container.Process.GameStatus, a.Container.Conditions, a.Container.LostClaim = nil, nil, nil
	if status := c.Process.GameStatus; status != nil {
		a.GameVersion = status.Version
	}
	if c.MayReturn() {
		a.Container.Drain = nil // a game would act on it
	}
	if phase := c.Phase(); phase == structs.PhasePending || phase == structs.PhaseStarting {
		a.Template, a.CoversVolumes = state.TemplateOf(c), state.CoversVolumes(c)
		a.Login, a.Container.Peers = loginOf(state, a.Template), state.Peers(c)
	} else if t := state.Template(c.Application, c.Revision); t != nil && c.Serving() && t.HasCommandChecks() {
		a.Template = t
	}
	return a
}

// loginOf returns what a template's ImageAuthKV holds now, or nil if it names no key. t may be nil.
func loginOf(state *fsm.State, t *structs.Template) *structs.Login {
	if t == nil || t.ImageAuthKV == "" {
		return nil
	}
	for _, entry := range state.KV(&wire.KVQuery{Key: t.ImageAuthKV}) {
		return new(structs.Login(entry.Value[:min(len(entry.Value), structs.MaxLoginBytes)]))
	}
	return new(structs.Login) // if the key is gone, so is the login
}

// templateSlots mirrors the templates that the node remembers. The oldest makes way.
type templateSlots struct {
	kept [wire.TemplateSlots]*structs.Template
	next int
}

// refer goes by address, since a stored template never changes.
func (t *templateSlots) refer(a *wire.Assignment) {
	if a.Template == nil {
		return
	}
	if i := slices.Index(t.kept[:], a.Template); i >= 0 {
		a.Template, a.Slot = nil, i+1
		return
	}
	t.kept[t.next], a.Slot = a.Template, t.next+1
	t.next = (t.next + 1) % len(t.kept)
}

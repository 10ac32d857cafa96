package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/dispatch"
	"github.com/muster-cluster/muster/server/planner"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var errNoLeader = errors.New("there is no leader")

// leader is one term, with the loops of package server.
type leader struct {
	*world
	epoch      uint64
	dispatcher *dispatch.Dispatcher
	allocator  *claims.Allocator
	planner    *planner.Planner
	// proposed holds the entries that are yet to be applied, which come through log.
	proposed []proposal
	log      pipe

	planning, offering, silencing, clearing loop
	// planDue is set when the time has come that the planner named.
	planDue bool
}

// loop has one command in flight at most.
type loop struct {
	busy bool
	alarm
}

type proposal struct{ apply, drop func() }

func encode[In, Out any](w *world, command *fsm.Command[In, Out], header fsm.Header, in *In) []byte {
	if body, ok := any(in).(interface{ Normalize() error }); ok {
		w.must(body.Normalize())
	}
	if submission, ok := any(in).(*wire.Submission); ok {
		w.addMounts(submission.Specs)
	}
	header.Time = w.now
	data, err := command.Encode(w.fsm.State(), header, in)
	w.must(err)
	return data
}

func (w *world) apply(data []byte) any {
	w.index++
	return w.fsm.Apply(&raft.Log{Index: w.index, Term: w.term, Data: data})
}

// write commits a caller's command. done is called before the result is judged.
func write[In, Out any](w *world, command *fsm.Command[In, Out], in *In, done func(Out, error)) {
	propose(w, command, fsm.Header{}, in, done)
}

func propose[In, Out any](w *world, command *fsm.Command[In, Out], header fsm.Header, in *In, done func(Out, error)) {
	l, drop := w.leader, func() { done(*new(Out), errNoLeader) }
	if l == nil {
		drop()
		return
	}
	data := encode(w, command, header, in)
	l.proposed = append(l.proposed, proposal{drop: drop, apply: func() {
		done(command.Result(w.apply(data)))
		w.judgeChanges()
	}})
	w.send(&l.log, func() {
		next := l.proposed[0]
		l.proposed = l.proposed[1:]
		next.apply()
		l.turn()
	})
}

// decide commits a decision of one of the leader's loops.
func decide[In, Out any](l *leader, of *loop, command *fsm.Command[In, Out], in *In) {
	of.busy = true
	propose(l.world, command, fsm.Header{Term: l.term, Epoch: l.epoch}, in, func(Out, error) { of.busy = false })
}

func (w *world) elect() {
	w.term++
	l := &leader{world: w, epoch: w.fsm.State().Epoch(), planner: planner.New(func(app string) string { return w.name(app + "-") })}
	l.dispatcher = dispatch.New(w.fsm.State)
	l.dispatcher.Now = func() time.Time { return w.now.Std() }
	l.allocator = claims.NewAllocator(w.fsm.State, l.dispatcher.Reaches)
	w.fsm.Observe(func(changes []fsm.Change) {
		l.dispatcher.Observe(changes)
		l.allocator.Observe(changes)
		l.planner.Observe(w.fsm.State(), changes)
		w.changes = append(w.changes, changes...)
	})
	w.leader = l
	w.say("leader", "takes over")
	l.planner.Start(w.fsm.State)
	l.allocator.LoadPool(w.now.Std())
	l.dispatcher.ExpectAll()
	for _, n := range w.nodes {
		n.retry()
	}
	for _, c := range w.claimants {
		w.after(w.delay(), func() { w.ask(c) })
	}
	l.turn()
}

// depose ends the term. Of the entries in flight, the first few are committed and the rest lost.
func (w *world) depose(election structs.Duration) {
	l := w.leader
	if l == nil {
		return
	}
	w.say("leader", "is deposed")
	w.leader, l.log.closed = nil, true
	committed := w.IntN(len(l.proposed) + 1)
	for i, p := range l.proposed {
		if i < committed {
			p.apply()
		} else {
			p.drop()
		}
	}
	for _, n := range w.nodes {
		n.hangUp()
	}
	w.after(election, w.elect)
}

// turn lets each loop do what is due.
func (l *leader) turn() {
	if l.leader != l {
		return
	}
	if l.fsm.State().Epoch() != l.epoch {
		l.depose(l.delay())
		return
	}
	for _, n := range l.nodes {
		l.feed(n.session)
	}
	l.plan()
	l.offer()
	l.silence()
	l.clear()
}

func (l *leader) plan() {
	if l.planning.busy {
		return
	}
	select {
	case <-l.planner.Woken:
	default:
		if !l.planDue {
			return
		}
	}
	round, wakeAt := l.planner.Plan(l.now)
	if l.planDue = false; !round.Empty() {
		decide(l, &l.planning, fsm.ApplyRound, round)
	}
	l.set(&l.planning.alarm, wakeAt, func() {
		l.planDue = true
		l.turn()
	})
}

func (l *leader) offer() {
	if l.offering.busy {
		return
	}
	round := l.allocator.Plan(l.now.Std())
	for i := range round.Offers {
		round.Offers[i].ClaimID = l.name(round.Offers[i].Container + ".c") // in place of a random one
	}
	if slices.Sort(round.Withdrawals); len(round.Offers)+len(round.Withdrawals) > 0 {
		decide(l, &l.offering, fsm.ApplyClaims, round)
	} else if l.allocator.Waiting() {
		l.set(&l.offering.alarm, l.now.Add(400*ms), l.turn)
	}
	l.answerClaimants()
}

func (l *leader) silence() {
	if l.silencing.busy {
		return
	}
	if node, wait := l.dispatcher.MostOverdue(); wait <= 0 {
		l.say("leader", "misses %s", node)
		decide(l, &l.silencing, fsm.Silence, &structs.Named{Name: node})
	} else if node != "" {
		l.set(&l.silencing.alarm, l.now.Add(structs.Duration(wait)), l.turn)
	}
}

func (l *leader) clear() {
	if l.clearing.busy {
		return
	}
	if nodes, deadline := l.fsm.State().NodesToClear(l.now); len(nodes) > 0 {
		decide(l, &l.clearing, fsm.ClearNode, &structs.Named{Name: nodes[0]})
	} else {
		l.set(&l.clearing.alarm, deadline, l.turn)
	}
}

// open serves a node's request for its assignments.
func (l *leader) open(s *session) {
	stream, err := l.dispatcher.Open(context.Background(), &wire.Following{Name: s.node.name, Resume: s.resume})
	if err != nil {
		l.send(&s.down, func() {
			s.node.agent.StartOver()
			s.end()
		})
		return
	}
	s.stream, s.servedBy = stream, l
	l.turn()
}

func (l *leader) feed(s *session) {
	if s == nil || s.stream == nil {
		return
	}
	if s.stream.Err() != nil {
		l.dispatcher.Close(s.stream)
		s.stream = nil
		l.send(&s.down, s.end)
	} else if message, due := s.stream.Next(); due {
		l.send(&s.down, func() { s.node.receive(message) })
		l.feed(s)
	}
}

// notice closes the stream of a session that has ended, once the transport's pings show that.
func (l *leader) notice(stream *dispatch.Stream) {
	l.after(pick(l.world, ms, l.upTo(3*second)), func() {
		l.dispatcher.Close(stream)
		l.turn()
	})
}

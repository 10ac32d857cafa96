package simulation

import (
	"errors"
	"time"

	"github.com/muster-cluster/muster/agent/node/runner"
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/dispatch"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var errTimedOut = errors.New("the call timed out")

// node is a machine. This file has its agent's loops.
type node struct {
	*world
	name  string
	offer structs.Fingerprint
	// cuts counts the partitions that keep it from the leader.
	cuts int
	// agent is nil while it is down, and session while it has none.
	agent   *runner.Manual
	session *session
	// link joins the agent and the keeper, and is nil while either is down.
	link      *link
	processes []*process
	// pacing rings when a report that was held back is due. hurried is how far a flawed clock is ahead.
	pacing  alarm
	hurried time.Duration
}

// session is a full report or a resumption, and the stream and the reports that follow it.
type session struct {
	node *node
	// resume is set until the stream of a session without a full report has begun.
	resume    *wire.Resumption
	down      pipe
	reporting bool
	// stream is set while the leader serves it.
	stream   *dispatch.Stream
	servedBy *leader
	// answers holds the keeper's last answer in each game that has been reported.
	answers map[string]structs.Answer
}

func (n *node) startAgent() {
	if n.agent != nil {
		return
	}
	run, offer := n.world.name("run"), n.offer
	if n.flaw == overcommits {
		offer.Capacity.CPU *= 2
	}
	n.say(n.name, "starts its agent, as %s", run)
	n.agent = new(runner.NewManual(n.name, run, offer, n.attach()))
	n.retry()
	n.turn()
	for _, p := range n.processes {
		p.chattered = 0 // each run of an agent allows a burst, and no game can restart its agent
		p.probeSoon()
	}
}

func (n *node) killAgent() {
	n.say(n.name, "loses its agent")
	n.hangUp()
	n.detach()
	n.agent = nil
}

func (n *node) hangUp() {
	if n.session != nil {
		n.session.end()
	}
}

func (n *node) retry() { n.after(n.upTo(300*ms), n.connect) }

// connect leaves it to whatever ends an outage to try again.
func (n *node) connect() {
	if n.agent != nil && n.session == nil && n.cuts == 0 && n.leader != nil {
		s := &session{node: n, answers: map[string]structs.Answer{}, resume: n.agent.Resumption()}
		if n.session = s; s.resume != nil {
			n.send(&s.down, func() { n.leader.open(s) })
			return
		}
		bytes := wire.MaxFullReportBytes
		if n.flaw != keepsFirstFormat && n.oneIn(4) {
			bytes = 1 // so that all but one container are deferred
		}
		n.session.report(n.agent.FullReport(bytes))
	}
}

func (s *session) end() {
	n := s.node
	if n.session != s {
		return
	}
	n.session, s.down.closed = nil, true
	if s.stream != nil {
		s.servedBy.notice(s.stream)
	}
	n.retry()
}

// report may lose the request or its reply, and may deliver the request late or twice.
func (s *session) report(r *wire.Report) {
	n := s.node
	s.reporting = true
	if s.judgeReport(r); n.flaw == keepsFirstFormat {
		r = new(r.InFirstFormat())
	}
	arrive := func(reply func(*wire.OtherRun, error)) {
		write(n.world, fsm.ApplyReport, r, func(other *wire.OtherRun, err error) {
			n.sayReport(r, other, err)
			reply(other, err)
		})
	}
	unheard := func(*wire.OtherRun, error) {}
	if n.mishap() {
		n.reached["late report"]++
		n.after(n.upTo(pick(n.world, second, 30*second)), func() { arrive(unheard) })
		if n.oneIn(2) {
			n.after(n.upTo(5*second), s.end)
			return
		}
	}
	n.after(n.delay(), func() {
		arrive(func(other *wire.OtherRun, err error) {
			if n.mishap() {
				err = errTimedOut
			}
			n.after(n.delay(), func() { s.takeReply(r, other, err) })
		})
	})
}

func (s *session) takeReply(r *wire.Report, other *wire.OtherRun, err error) {
	n := s.node
	if n.session != s {
		return
	}
	if err != nil || n.agent.TakeReply(r, other) != nil {
		s.end()
		return
	}
	if r.Fingerprint != nil {
		n.send(&s.down, func() { n.leader.open(s) })
	}
	s.reporting = false
	n.turn()
}

func (n *node) receive(message wire.Assignments) {
	if n.sayAssignments(message); n.session.resume != nil {
		n.reached["resumed"]++
		n.session.resume = nil
	}
	if n.agent.Receive(message) != nil {
		n.hangUp()
	}
	n.turn()
}

func (n *node) turnIfUp() {
	if n.agent != nil {
		n.turn()
	}
}

// turn lets each of the agent's loops do what is due.
func (n *node) turn() {
	if n.link != nil {
		n.agent.Instruct(n.link)
	}
	if s := n.session; s != nil && !s.reporting && s.resume == nil {
		clock := n.now.Std()
		if n.flaw == skipsPace {
			n.hurried += time.Hour
			clock = clock.Add(n.hurried)
		}
		r, retryAt := n.agent.Changes(clock)
		if r != nil && (n.flaw != dropsReports || n.stormy) {
			s.report(r)
		}
		if !retryAt.IsZero() {
			n.set(&n.pacing, structs.TimeOf(retryAt), n.turnIfUp)
		}
	}
	for _, id := range n.agent.Free() {
		n.removeFiles(id)
	}
}

package consensus

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	// clockTolerance is how far the cluster's time may be from the leader's wall clock.
	clockTolerance = structs.Second
	// clockInterval is how often the leader compares the two, and a follower asks for the time until its leader has given it.
	clockInterval = time.Second
	// followInterval is how often it asks after that. Monotonic clocks drift apart by far less than the tolerance meanwhile.
	followInterval = 10 * time.Second
)

// reading is what a machine's two clocks say at one moment. Only the first can be set.
type reading struct {
	wall    structs.Time
	running structs.Duration
}

var started = time.Now()

func readClocks() reading {
	now := time.Now()
	return reading{structs.TimeOf(now), structs.Duration(now.Sub(started))}
}

// steadyClock is the cluster's time less its steps. It runs by the monotonic clock, and the servers
// keep it from each other. So a leader can tell a wall clock that was set, or that differs from
// its predecessor's, from time that has passed.
type steadyClock struct {
	mu sync.Mutex
	// origin is its time when this process started, or 0 until it is set.
	origin structs.Time
}

// at returns 0 until the clock is set.
func (c *steadyClock) at(r reading) structs.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.origin == 0 {
		return 0
	}
	return c.origin.Add(r.running)
}

func (c *steadyClock) set(r reading, to structs.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.origin = to.Add(-r.running)
}

// now returns the cluster's time. A server that has heard no other's can only trust its wall clock.
func (c *steadyClock) now(r reading, stepped structs.Duration) structs.Time {
	if steady := c.at(r); steady != 0 {
		return steady.Add(stepped)
	}
	return r.wall
}

// stepDue returns how far the cluster's time must move to meet the wall clock, or 0 if they are near enough.
func (c *steadyClock) stepDue(r reading, stepped structs.Duration) structs.Duration {
	if by := r.wall.Sub(c.now(r, stepped)); max(by, -by) > clockTolerance {
		return by
	}
	return 0
}

// lead takes the wall clock's time, unless that would be a step. A small difference would otherwise pass from leader to leader.
func (c *steadyClock) lead(r reading, stepped structs.Duration) {
	if c.stepDue(r, stepped) == 0 {
		c.set(r, r.wall.Add(-stepped))
	}
}

// follow takes the time that another server gave between two readings, unless they are too far apart to tell when.
func (c *steadyClock) follow(asked, answered reading, theirs structs.Time) (taken bool) {
	took := answered.running - asked.running
	if theirs == 0 || took > clockTolerance {
		return false
	}
	c.set(answered, theirs.Add(took/2))
	return true
}

// Now returns the cluster's time, which the leader puts in commands and judges every wait by.
func (n *Node) Now() structs.Time { return n.clock.now(readClocks(), n.FSM.State().Stepped()) }

// followClock keeps a follower's clock by the leader's. A server that has just started asks any other, since it may be elected first.
func (n *Node) followClock(ctx context.Context) {
	var (
		takenIn uint64 // a term
		takenAt time.Time
	)
	for pause := time.Duration(0); rpc.Sleep(ctx, pause); pause = clockInterval {
		if term := n.raft.CurrentTerm(); n.Follows() {
			if (term != takenIn || time.Since(takenAt) >= followInterval) && n.askTime(ctx, n.LeaderAddress()) {
				takenIn, takenAt = term, time.Now()
			}
			continue
		}
		for _, peer := range n.Peers() {
			if peer.ID != n.cfg.NodeID && n.clock.at(readClocks()) == 0 {
				n.askTime(ctx, peer.Address)
			}
		}
	}
}

func (n *Node) askTime(ctx context.Context, address string) (taken bool) {
	ctx, cancel := context.WithTimeout(ctx, clockTolerance.Std())
	defer cancel()
	asked := readClocks()
	status, err := rpc.ServerStatus.CallAt(ctx, n.cfg.Client, address, &structs.None{})
	return err == nil && n.raft.State() != raft.Leader && n.clock.follow(asked, readClocks(), status.SteadyTime)
}

// stepClock brings the cluster's time to this leader's wall clock whenever they part. That ends the term.
func (t *Term) stepClock() {
	for pause := time.Duration(0); rpc.Sleep(t.Ctx, pause); pause = clockInterval {
		now := readClocks()
		switch by := t.clock.stepDue(now, t.stepped); {
		case by == 0:
		case t.FSM.State().Format() < structs.Format2: // it cannot be recorded
			t.clock.set(now, now.wall)
		default:
			t.Log.Warn("this leader's clock has been set, or differs from the last leader's; the cluster's time follows it, and waits keep their lengths",
				"by", by.Std().Round(time.Millisecond))
			_, err := Decide(t.Ctx, t, fsm.StepClock, &by)
			if !t.Failed("step the clock", err) {
				return
			}
		}
	}
}

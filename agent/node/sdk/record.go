package sdk

import (
	"fmt"
	"sync"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// commitRetry is the pause before a timer's change is tried again.
const commitRetry = time.Second

// Record is a Game in memory that keeps its own time: it ends a claim that has
// expired, and marks the game unhealthy if its heartbeats lapse.
type Record struct {
	commit func(old, next *structs.GameServer) error
	// now runs by the monotonic clock, so that setting the machine's time ends no claim.
	now func() structs.Time

	mu      sync.Mutex
	server  *structs.GameServer
	changed chan struct{}
	// heartbeatDue is read by the monotonic clock, so that setting the machine's time ends no match.
	heartbeatDue time.Time
	timer        *time.Timer
	closed       bool
}

// NewRecord starts from g, whose heartbeats are due from now if it has started. Its clock runs on from start.
//
// Each change is given to commit, one at a time and before anybody sees it; an
// error refuses the change. commit must not call the Record, nor wait for a goroutine that may.
func NewRecord(g *structs.GameServer, start structs.Time, commit func(old, next *structs.GameServer) error) *Record {
	began := time.Now()
	now := func() structs.Time { return start.Add(structs.Duration(time.Since(began))) }
	r := &Record{commit: commit, now: now, server: g, changed: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(0, r.tick)
	r.expectFirstHeartbeat()
	return r
}

// Get implements Game.
func (r *Record) Get() (*structs.GameServer, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.server, r.changed
}

// Update implements Game.
func (r *Record) Update(change structs.GameChange) (*structs.GameServer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.update(change)
}

// Heartbeat implements Game.
func (r *Record) Heartbeat() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if due := time.Now().Add(r.server.Heartbeat.Timeout().Std()); due.After(r.heartbeatDue) {
		r.heartbeatDue = due
	}
}

// Close stops the timer, and refuses further changes.
func (r *Record) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.timer.Stop()
}

func (r *Record) update(change structs.GameChange) (*structs.GameServer, error) {
	old := r.server
	if r.closed {
		return nil, structs.Errorf(structs.Unavailable, "game server %s has ended", old.Identity.ID)
	}
	next, err := old.Updated(r.now(), change)
	if err != nil {
		return nil, err
	}
	if next != old {
		if err := r.commit(old, next); err != nil {
			return nil, err
		}
		close(r.changed)
		r.server, r.changed = next, make(chan struct{})
	}
	if next.Process.StartedAt != old.Process.StartedAt || next.Heartbeat != old.Heartbeat {
		r.expectFirstHeartbeat()
	}
	r.setTimer()
	return next, nil
}

func (r *Record) expectFirstHeartbeat() {
	h := r.server.Heartbeat
	r.heartbeatDue = time.Now().Add((h.InitialDelay + h.Timeout()).Std())
}

func (r *Record) owesHeartbeats() bool {
	return r.server.Heartbeat.Period > 0 && r.server.Process.StartedAt != 0 && !r.server.Finished()
}

// setTimer may set it too early, as heartbeats do not move it. tick then sets it again.
func (r *Record) setTimer() {
	wait := structs.MaxDuration.Std()
	if claim := r.server.Claim; claim != nil && claim.Until != 0 {
		wait = claim.Until.Sub(r.now()).Std()
	}
	if r.owesHeartbeats() {
		wait = min(wait, time.Until(r.heartbeatDue))
	}
	r.timer.Reset(wait)
}

func (r *Record) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.update(always(func(g *structs.GameServer, now structs.Time) {
		g.Expire(now)
		if r.owesHeartbeats() && !time.Now().Before(r.heartbeatDue) {
			g.MarkUnhealthy(fmt.Sprintf("the game sent no heartbeat for %s", g.Heartbeat.Timeout()), now)
		}
	}))
	if err != nil && !r.closed {
		r.timer.Reset(commitRetry)
	}
}

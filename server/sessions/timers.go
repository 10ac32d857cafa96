// Package sessions keeps the leader's timers of sessions. Nothing in it is replicated:
// a new leader gives every session its whole lifetime again.
package sessions

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/structs"
)

// maxExpiredAtOnce bounds one command.
const maxExpiredAtOnce = 256

// Timers has a timer for each session with a TTL.
type Timers struct {
	signal  dirty.Signal
	expired *dirty.Set

	mu sync.Mutex
	// Invariant: a timer that has fired is never set again, so no holder is told
	// that its session is renewed while the expiry is on its way to the log.
	timers map[string]*time.Timer
}

// New returns no timers. Run must follow.
func New() *Timers {
	signal := dirty.NewSignal()
	return &Timers{signal: signal, expired: dirty.NewSet(signal), timers: map[string]*time.Timer{}}
}

// Start times a session, unless it has no TTL or is timed already.
func (t *Timers) Start(s *structs.Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id, lifetime := s.ID, s.Lifetime(); lifetime > 0 && t.timers[id] == nil {
		t.timers[id] = time.AfterFunc(lifetime.Std(), func() { t.expired.Add(id) })
	}
}

// Renew gives a session its whole lifetime again, and reports false if that is too late.
func (t *Timers) Renew(s *structs.Session) bool {
	lifetime := s.Lifetime()
	if lifetime == 0 {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	timer := t.timers[s.ID]
	if timer == nil || !timer.Stop() {
		return false
	}
	timer.Reset(lifetime.Std())
	return true
}

// Forget drops the timers of sessions that have ended.
func (t *Timers) Forget(ids ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		if timer := t.timers[id]; timer != nil {
			timer.Stop()
			delete(t.timers, id)
		}
	}
}

// Observe follows sessions as they are made and end.
func (t *Timers) Observe(changes []fsm.Change) {
	for _, change := range changes {
		if c, ok := change.(fsm.RowChange[structs.Session]); ok && c.After != nil {
			t.Start(c.After)
		} else if ok {
			t.Forget(c.Before.ID)
		}
	}
}

// Run passes expired sessions to end, again until that reports success. When ctx ends it stops all timers.
func (t *Timers) Run(ctx context.Context, end func(ids []string) bool) {
	for ctx.Err() == nil {
		select {
		case <-t.signal:
		case <-ctx.Done():
		}
		for ids := range slices.Chunk(t.expired.Take(), maxExpiredAtOnce) {
			for ended := false; !ended && ctx.Err() == nil; {
				ended = end(ids)
			}
			t.Forget(ids...)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, timer := range t.timers {
		timer.Stop()
	}
}

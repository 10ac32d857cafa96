// Package coalesce lets concurrent callers share an expensive check without
// weakening it.
package coalesce

import (
	"context"
	"sync"

	"github.com/muster-cluster/muster/internal/stack"
)

// Group runs one round of work at a time. Unlike a single flight, a caller never
// gets the result of a round that began before it arrived, so the result is as
// fresh as if it had done the work itself. The zero value is ready for use.
type Group[T any] struct {
	mu      sync.Mutex
	running bool
	// next gathers the callers that arrived since the running round began.
	next *round[T]
}

type round[T any] struct {
	work  func() (T, error)
	done  chan struct{}
	value T
	err   error
}

// Do returns the result of a round that begins after the call. The round runs the
// work of its first caller, which must end by itself: ctx only ends the waiting.
func (g *Group[T]) Do(ctx context.Context, work func() (T, error)) (T, error) {
	g.mu.Lock()
	if g.next == nil {
		g.next = &round[T]{work: work, done: make(chan struct{})}
	}
	r := g.next
	if !g.running {
		g.running = true
		go g.run()
	}
	g.mu.Unlock()

	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// run ends when no caller is left.
func (g *Group[T]) run() {
	stack.Grow()
	for {
		g.mu.Lock()
		r := g.next
		g.next, g.running = nil, r != nil
		g.mu.Unlock()
		if r == nil {
			return
		}
		r.value, r.err = r.work()
		close(r.done)
	}
}

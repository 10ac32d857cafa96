package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stallAfter is how long a write takes before the disk counts as stalled.
	stallAfter = 5 * time.Second
	// fullPause separates the tries of a write that found no room.
	fullPause = 500 * time.Millisecond
)

// Condition is the state of the disk for a time.
type Condition struct {
	// Err says why the log cannot be written, or is nil if it can.
	Err error
	// Over is closed when another Condition takes the place of this one.
	Over chan struct{}
}

// health knows whether the disk works, and what to do when it does not.
type health struct {
	dir        string
	stallAfter time.Duration
	condition  atomic.Pointer[Condition]
	running    atomic.Bool
	stopped    chan struct{}

	mu sync.Mutex
	// Invariant: once failure is set, it stays the condition.
	failure error
	failed  chan struct{}
}

func newHealth(dir string) *health {
	h := &health{dir: dir, stallAfter: stallAfter, stopped: make(chan struct{}), failed: make(chan struct{})}
	h.condition.Store(&Condition{Over: make(chan struct{})})
	return h
}

// Condition returns the present state of the disk.
func (h *health) Condition() *Condition { return h.condition.Load() }

// Run returns when ctx ends, or with the reason why the server must stop.
func (h *health) Run(ctx context.Context) error {
	h.running.Store(true)
	defer close(h.stopped)
	select {
	case <-h.failed:
	case <-ctx.Done():
	}
	return h.Failure()
}

// Failure returns the first error that Fail was given.
func (h *health) Failure() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

// Fail ends Run with err, and returns err.
func (h *health) Fail(err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil {
		h.failure = err
		h.change(err)
		close(h.failed)
	}
	return err
}

func (h *health) change(err error) {
	close(h.condition.Swap(&Condition{Err: err, Over: make(chan struct{})}).Over)
}

// report makes err the condition, unless there is one of its kind already.
func (h *health) report(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil && (err == nil) != (h.Condition().Err == nil) {
		h.change(err)
	}
}

func (h *health) damaged(path string, why error) error {
	return h.Fail(fmt.Errorf("%s is damaged: %w. %s", path, why, h.wayBack()))
}

func (h *health) wayBack() string {
	return "If the other servers have a leader, run `muster operator raft remove-peer` for this one, move " + h.dir +
		" away and start it again: it then copies their state. If it was the only server, move that directory away, " +
		"start it, and run `muster snapshot restore`"
}

// orBlock is for the two calls whose failure makes Raft panic. Once Run has begun, they
// never return one, and the process ends with the error of Run, which names the way out.
func (h *health) orBlock(err error) error {
	if err != nil && h.running.Load() && h.Failure() != nil {
		select {}
	}
	return err
}

// Failed is closed once there is a Failure. Raft may then never shut down, and must not be waited for.
func (h *health) Failed() <-chan struct{} { return h.failed }

// persist runs a write of the file at path, again and again while the disk is full.
// Calls must not overlap.
func (h *health) persist(path string, write func() error) error {
	for h.Failure() == nil {
		switch err := h.timed(path, write); {
		case h.Failure() != nil:
			return h.Failure()
		case err == nil:
			h.report(nil)
			return nil
		case !h.running.Load():
			return err
		case !isFull(err):
			// After a failed sync, nobody knows what the disk holds. The next start checks.
			return h.Fail(fmt.Errorf("cannot write %s: %w; mend the disk, and start this server again", path, err))
		}
		h.report(fmt.Errorf("the disk of %s is full; make room there, and the server goes on by itself", path))
		select {
		case <-time.After(fullPause):
		case <-h.stopped:
			return h.Fail(h.Condition().Err)
		}
	}
	return h.Failure()
}

func (h *health) timed(path string, write func() error) error {
	reported := make(chan struct{})
	alarm := time.AfterFunc(h.stallAfter, func() {
		defer close(reported)
		h.report(fmt.Errorf("the disk of %s has stalled: a write has taken more than %s", path, h.stallAfter))
	})
	err := write()
	if !alarm.Stop() {
		<-reported
	}
	return err
}

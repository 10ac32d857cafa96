package dispatch

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// An open stream is a node's heartbeat: the transport's pings break it if the node is cut off.
const (
	// reconnectGrace lets an agent restart without its node being marked silent.
	reconnectGrace = 5 * time.Second
	// takeoverGrace is longer, so that healthy nodes are not blamed for an election.
	takeoverGrace = 20 * time.Second
)

// expect gives a node that has no stream at least this long to open one. The caller holds the lock.
func (d *Dispatcher) expect(node string, grace time.Duration) {
	if deadline := d.Now().Add(grace); d.streams[node] == nil && deadline.After(d.deadlines[node]) {
		d.deadlines[node] = deadline
		d.deadlineSet.Raise()
	}
}

// WatchLiveness calls silence for each worker that stays without a stream, again
// until that reports success. It returns when ctx ends.
func (d *Dispatcher) WatchLiveness(ctx context.Context, silence func(node string) bool) {
	for d.ExpectAll(); ctx.Err() == nil; {
		node, wait := d.MostOverdue()
		switch {
		case wait > 0:
			select {
			case <-time.After(wait):
			case <-d.deadlineSet:
			case <-ctx.Done():
			}
		case !silence(node):
			d.mu.Lock()
			d.expect(node, 0)
			d.mu.Unlock()
		}
	}
}

// ExpectAll starts the wait for each worker to find the new leader.
func (d *Dispatcher) ExpectAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.state().Workers() {
		d.expect(structs.Fold(w.Node), takeoverGrace)
	}
}

// MostOverdue takes the node that is next to be marked silent, or says how long there is until one may be.
func (d *Dispatcher) MostOverdue() (node string, wait time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, wait := d.Now(), time.Hour
	for name, deadline := range d.deadlines {
		if left := deadline.Sub(now); left <= 0 && !inTouch(d.state().Worker(name)) {
			delete(d.deadlines, name)
		} else if left < wait || left == wait && name < node {
			node, wait = name, left
		}
	}
	if wait <= 0 {
		delete(d.deadlines, node)
	}
	return node, wait
}

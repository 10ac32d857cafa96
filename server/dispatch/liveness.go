package dispatch

import (
	"cmp"
	"context"
	"time"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// An open stream is a node's heartbeat: the transport's pings break it if the node is cut off.
const (
	// reconnectGrace lets an agent restart without its node being marked silent.
	reconnectGrace = 5 * time.Second
	// takeoverGrace is longer, so that healthy nodes are not blamed for an election.
	takeoverGrace = 20 * time.Second
)

// deadlines holds when each node that has no stream is due to be marked silent.
type deadlines struct {
	byNode map[string]time.Time
	byTime *btree.BTreeG[deadline]
}

type deadline struct {
	at   time.Time
	node string
}

func newDeadlines() *deadlines {
	return &deadlines{map[string]time.Time{}, btree.NewBTreeG(func(a, b deadline) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.node, b.node)) < 0 })}
}

func (ds *deadlines) set(node string, at time.Time) {
	ds.remove(node)
	ds.byNode[node] = at
	ds.byTime.Set(deadline{at, node})
}

func (ds *deadlines) remove(node string) {
	ds.byTime.Delete(deadline{ds.byNode[node], node})
	delete(ds.byNode, node)
}

// expect gives a node that has no stream at least this long to open one. The caller holds the lock.
func (d *Dispatcher) expect(node string, grace time.Duration) {
	if deadline := d.Now().Add(grace); d.streams[node] == nil && deadline.After(d.deadlines.byNode[node]) {
		d.deadlines.set(node, deadline)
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
	for {
		first, ok := d.deadlines.byTime.Min()
		if !ok {
			return "", time.Hour
		} else if wait = first.at.Sub(d.Now()); wait > 0 {
			return first.node, wait
		}
		if d.deadlines.remove(first.node); inTouch(d.state().Worker(first.node)) {
			return first.node, wait
		}
	}
}

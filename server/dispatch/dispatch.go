// Package dispatch is the leader's side of the nodes' streams: it sends each node
// its assignments, relays calls to it, and notices when it has gone quiet. A Dispatcher serves one term as leader.
package dispatch

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Dispatcher tracks the stream of each node.
type Dispatcher struct {
	// Now is the clock. It may be replaced before any other use.
	Now   func() time.Time
	state func() *fsm.State
	// deadlineSet wakes WatchLiveness.
	deadlineSet dirty.Signal
	// observed is the index up to which the streams know what has changed.
	observed atomic.Uint64
	window   chan struct{}

	mu sync.Mutex
	// The maps are keyed by folded node name.
	streams map[string]*Stream
	// Invariant: a worker that is not silent has a stream or a deadline, and
	// never both. Without either it could vanish unnoticed.
	deadlines *deadlines
	// opened is closed and replaced whenever a stream opens.
	opened chan struct{}
	// lastCall starts from the clock, so that an answer meant for an earlier leader matches nothing.
	lastCall uint64
}

// New returns a dispatcher over the latest state. Every later change must reach Observe.
func New(state func() *fsm.State) *Dispatcher {
	return &Dispatcher{
		state: state, Now: time.Now, deadlineSet: dirty.NewSignal(), opened: make(chan struct{}), window: make(chan struct{}, windowNodes),
		streams: map[string]*Stream{}, deadlines: newDeadlines(), lastCall: uint64(time.Now().UnixNano()),
	}
}

// Observe notes what each node must be told. It does not block.
func (d *Dispatcher) Observe(changes []fsm.Change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, change := range changes {
		switch c := change.(type) {
		case fsm.RowChange[structs.Container]:
			d.observeContainer(c)
		case fsm.RowChange[structs.VolumeSet]:
			d.observeSet(c.Before)
			d.observeSet(c.After)
		case fsm.RowChange[structs.VolumeRemoval]:
			d.observeVolume(c.Row().Node, c.Row().Dir)
		case fsm.RowChange[structs.Cluster]:
			for _, s := range d.streams {
				s.changed.Raise() // the format may have risen
			}
		case fsm.RowChange[structs.Worker]:
			d.observeWorker(c.Before, c.After, structs.Fold(c.Row().Node))
		}
	}
	d.observed.Store(d.state().Index())
}

func (d *Dispatcher) observeContainer(c fsm.RowChange[structs.Container]) {
	if s := d.streams[structs.Fold(c.Row().Node)]; s != nil && concernsNode(c.Before, c.After) {
		if s.containers.Add(c.Row().ID); c.Before != nil {
			s.urgent.Raise()
		}
	}
}

func (d *Dispatcher) observeSet(set *structs.VolumeSet) {
	if set == nil {
		return
	}
	if d.observeVolume(set.Node, set.Dir()); set.Move != nil {
		d.observeVolume(set.Move.Node, set.DirOf(set.Move.VolumeCopy))
	}
}

func (d *Dispatcher) observeVolume(node, dir string) {
	if s := d.streams[structs.Fold(node)]; s != nil {
		s.containers.Add(volumeMark + dir)
		s.urgent.Raise()
	}
}

// concernsNode is false for a change that only echoes the node's own report.
func concernsNode(before, after *structs.Container) bool {
	return before == nil || after == nil || before.Outcome != after.Outcome ||
		before.Stop != after.Stop || before.Drain != after.Drain || before.Claim != after.Claim ||
		before.Grant != after.Grant || before.Revision != after.Revision || len(before.Writes) != len(after.Writes) || before.Queue != after.Queue
}

func (d *Dispatcher) observeWorker(before, after *structs.Worker, node string) {
	switch s := d.streams[node]; {
	case !inTouch(after):
		d.deadlines.remove(node)
		if s != nil {
			s.end(reportFirst(node))
		}
	case s == nil && (before == nil || before.Run != after.Run || before.Sequence != after.Sequence):
		d.expect(node, reconnectGrace) // it has reported, so its stream should follow
	case s != nil && before != nil && before.Sequence != after.Sequence:
		s.slot.release()
	}
}

// Reaches reports whether the node has a stream open.
func (d *Dispatcher) Reaches(node string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.streams[structs.Fold(node)] != nil
}

func inTouch(w *structs.Worker) bool { return w != nil && w.SilentSince == 0 }

func reportFirst(node string) error {
	return structs.Errorf(structs.Conflict, "node %q must send a full report before it follows its assignments", node)
}

// Stream sends a node all its assignments and then each change, until ctx ends, the
// node is marked silent, or it opens another stream.
func (d *Dispatcher) Stream(ctx context.Context, f *wire.Following, send func(wire.Assignments) error) error {
	s, err := d.Open(ctx, f)
	if err != nil {
		return err
	}
	defer d.Close(s)
	return s.serve(send)
}

// Open begins a stream, which its caller must close.
func (d *Dispatcher) Open(ctx context.Context, f *wire.Following) (*Stream, error) {
	if !d.mayFollow(f) { // so that it ends no other run's stream
		return nil, reportFirst(f.Name)
	}
	s := newStream(ctx, f, d)
	if d.open(s.node, s); !d.mayFollow(f) {
		d.Close(s)
		return nil, reportFirst(f.Name)
	}
	return s, nil
}

// mayFollow lets a node resume only if the state has concluded nothing from its absence. The node asks only once all its reports are acknowledged.
func (d *Dispatcher) mayFollow(f *wire.Following) bool {
	state := d.state()
	w := state.Worker(f.Name)
	return inTouch(w) && (f.Resume == nil || f.Resume.Run == w.Run && f.Resume.Epoch == state.Epoch() && f.Resume.Index <= state.Index())
}

func (d *Dispatcher) open(node string, s *Stream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if older := d.streams[node]; older != nil {
		older.end(structs.Errorf(structs.Conflict, "node %q has opened another stream", node))
	}
	d.streams[node] = s
	d.deadlines.remove(node)
	close(d.opened)
	d.opened = make(chan struct{})
}

// Close ends a stream, and gives its node some time to open another.
func (d *Dispatcher) Close(s *Stream) {
	s.end(nil)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.streams[s.node] == s {
		delete(d.streams, s.node)
		d.expect(s.node, reconnectGrace)
	}
}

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

// expect gives a node that has no stream at least this long to open one, beside what it waits by design. The caller holds the lock.
func (d *Dispatcher) expect(node string, grace time.Duration) {
	if grace > 0 {
		grace += rpc.Spread(d.state().CountMembers())
	}
	if deadline := d.Now().Add(grace); d.streams[node] == nil && deadline.After(d.deadlines.byNode[node]) {
		d.deadlines.set(node, deadline)
		d.deadlineSet.Raise()
	}
}

// maxSilencing nodes are marked at once. When many fail together, they then share log entries and the masters' passes.
const maxSilencing = 128

// WatchLiveness calls silence for each worker that stays without a stream, again
// until that reports success. It returns when ctx ends.
func (d *Dispatcher) WatchLiveness(ctx context.Context, silence func(node string) bool) {
	for d.ExpectAll(); ctx.Err() == nil; {
		if wait := d.silenceOverdue(silence); wait > 0 {
			select {
			case <-time.After(wait):
			case <-d.deadlineSet:
			case <-ctx.Done():
			}
		}
	}
}

// silenceOverdue returns how long there is until another node may be overdue, or 0 if it has marked any.
func (d *Dispatcher) silenceOverdue(silence func(node string) bool) time.Duration {
	var calls sync.WaitGroup
	defer calls.Wait()
	for taken := range maxSilencing {
		node, wait := d.MostOverdue()
		if wait > 0 && taken == 0 {
			return wait
		} else if wait > 0 {
			break
		}
		calls.Go(func() {
			if !silence(node) {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.expect(node, 0)
			}
		})
	}
	return 0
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

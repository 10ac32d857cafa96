package consensus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// enqueueTimeout is how long a write may wait for Raft to take it.
const enqueueTimeout = 2 * time.Second

// Decide commits a decision of the leader's own, which holds only in its term.
func Decide[In, Out any](ctx context.Context, t *Term, command *fsm.Command[In, Out], in *In) (Out, error) {
	return Propose(ctx, t.Node, command, fsm.Header{Term: t.Number, Epoch: t.epoch, Stepped: t.stepped}, in)
}

// Propose is the one place where a command enters the log.
func Propose[In, Out any](ctx context.Context, n *Node, command *fsm.Command[In, Out], header fsm.Header, in *In) (out Out, _ error) {
	state, began := n.FSM.State(), time.Now()
	if header.Term == 0 {
		header.Stepped = state.Stepped()
	}
	header.Time = n.clock.now(readClocks(), header.Stepped)
	encoded, err := command.Encode(state, header, in)
	if err != nil {
		return out, err
	}
	b, place := n.proposer.add(encoded, sheddable(command, header), state.TakesBatches())
	if b == nil {
		writesShed.Inc()
		return out, errOverloaded
	}
	select {
	case <-b.settled:
	case <-ctx.Done():
		return out, ctx.Err()
	}
	switch {
	case b.err == nil:
		commitSeconds.Observe(time.Since(began).Seconds())
		return command.Result(fsm.ResponseAt(b.response, place))
	case ctx.Err() != nil:
		return out, ctx.Err()
	case errors.Is(b.err, raft.ErrEnqueueTimeout):
		writesShed.Inc()
		return out, errOverloaded
	default:
		redirect := n.Redirect()
		redirect.Uncertain = !errors.Is(b.err, raft.ErrNotLeader) && !errors.Is(b.err, raft.ErrLeadershipTransferInProgress)
		return out, redirect
	}
}

// Raft queues without bound. These keep the queue short enough to drain before its callers give up.
const (
	maxWritesInFlight = 8192
	maxBytesInFlight  = 64 << 20
)

var (
	errOverloaded = structs.Errorf(structs.Overloaded, "the leader has more writes than it can store; nothing was written, so try again later")
	writesShed    = promauto.NewCounter(prometheus.CounterOpts{Name: "muster_raft_writes_shed_total", Help: "Writes refused because too many were in flight."})
)

// neverShed holds the commands that keep running work true, and the steps of a restore. Their senders pace themselves.
var neverShed = map[any]bool{
	fsm.ApplyReport: true, fsm.SyncNode: true,
	fsm.StartContainer: true, fsm.StopContainer: true, fsm.FinishMaster: true,
	fsm.Upload: true, fsm.Restore: true,
}

// sheddable reports whether a write may be refused for load. The leader's own have no Call.
func sheddable[In, Out any](command *fsm.Command[In, Out], header fsm.Header) bool {
	return header.Call != nil && !neverShed[command]
}

const (
	// Once eagerEntries are in flight, further commands gather until one of those is settled, or they fill an entry.
	eagerEntries = 2
	fullBatch    = 32 << 10
)

// batch is the commands of one log entry.
type batch struct {
	commands [][]byte
	bytes    int
	// counted is its part of the proposer's load.
	counted load

	// response and err are set before settled is closed.
	response any
	err      error
	settled  chan struct{}
}

// load counts sheddable writes.
type load struct{ writes, bytes int }

// proposer hands commands to Raft in their order of arrival.
type proposer struct {
	apply func(entry []byte, timeout time.Duration) raft.ApplyFuture

	mu sync.Mutex
	// Invariant: gathering is nil unless inFlight is at least eagerEntries.
	gathering *batch
	inFlight  int
	// enqueued is closed once Raft has taken or refused the last batch that was sent.
	enqueued chan struct{}
	// load counts a write until Raft has settled it, even if its caller has gone.
	load load
}

// add returns the command's batch and its place there, or nil if it is shed.
func (p *proposer) add(command []byte, sheddable, mayShare bool) (b *batch, place int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sheddable && (p.load.writes == maxWritesInFlight || p.load.bytes+len(command) > maxBytesInFlight) {
		return nil, 0
	}
	if p.gathering != nil && (!mayShare || p.gathering.bytes+len(command) > fullBatch) {
		p.send()
	}
	if p.gathering == nil {
		p.gathering = &batch{settled: make(chan struct{})}
	}
	b, place = p.gathering, len(p.gathering.commands)
	b.commands, b.bytes = append(b.commands, command), b.bytes+len(command)
	if sheddable {
		b.counted = load{b.counted.writes + 1, b.counted.bytes + len(command)}
		p.load = load{p.load.writes + 1, p.load.bytes + len(command)}
	}
	if !mayShare || b.bytes >= fullBatch || p.inFlight < eagerEntries {
		p.send()
	}
	return b, place
}

// send is called with the lock held. Raft leaves some futures unresolved when it shuts
// down, so only the goroutine here, which then ends with the process, waits on one.
func (p *proposer) send() {
	b, turn, enqueued, due := p.gathering, p.enqueued, make(chan struct{}), time.Now().Add(enqueueTimeout)
	p.gathering, p.enqueued = nil, enqueued
	p.inFlight++
	go func() {
		entry := fsm.Batch(b.commands)
		if turn != nil {
			<-turn
		}
		future := p.apply(entry, max(time.Until(due), 1)) // 0 would mean no limit
		close(enqueued)
		if b.err = future.Error(); b.err == nil {
			b.response = future.Response()
		}
		p.settle(b)
	}()
}

func (p *proposer) settle(b *batch) {
	defer close(b.settled)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.load = load{p.load.writes - b.counted.writes, p.load.bytes - b.counted.bytes}
	if p.inFlight--; p.gathering != nil && p.inFlight < eagerEntries {
		p.send()
	}
}

// flush returns once Raft has taken or refused all that has been proposed, so that a barrier comes after it.
func (p *proposer) flush(ctx context.Context) error {
	p.mu.Lock()
	if p.gathering != nil {
		p.send()
	}
	enqueued := p.enqueued
	p.mu.Unlock()
	if enqueued == nil {
		return nil
	}
	select {
	case <-enqueued:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

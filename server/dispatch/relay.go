package dispatch

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// connectTimeout covers the moment after an election, while nodes find the new leader.
	connectTimeout = time.Second
	// answerTimeout leaves a node time for the longest wait that a call can ask of it.
	answerTimeout   = time.Duration(wire.MaxLogWait) + 750*time.Millisecond
	maxCallsPerNode = 1024
)

// Call sends a call down a node's stream, and waits for the node's Answer.
func (d *Dispatcher) Call(ctx context.Context, node string, call wire.NodeCall) (wire.NodeAnswer, error) {
	silent := structs.Errorf(structs.Unavailable, "node %q does not answer; see `muster members`", node)
	s := d.awaitStream(ctx, structs.Fold(node))
	if s == nil {
		return wire.NodeAnswer{}, silent
	}
	answered := make(chan *wire.NodeAnswer, 1)
	if call.ID = d.await(s, answered); call.ID == 0 {
		return wire.NodeAnswer{}, structs.Errorf(structs.Overloaded, "node %q has %d calls waiting; try again later", node, maxCallsPerNode)
	}
	defer d.abandon(s, call.ID)

	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for outbox := s.calls; ; outbox = nil {
		select {
		case outbox <- call:
		case answer := <-answered:
			if answer.Error != nil {
				return wire.NodeAnswer{}, answer.Error
			}
			return *answer, nil
		case <-s.ctx.Done():
			return wire.NodeAnswer{}, silent
		case <-ctx.Done():
			return wire.NodeAnswer{}, silent
		}
	}
}

// Answer completes a call. One that nobody waits for any more is dropped.
func (d *Dispatcher) Answer(answer *wire.NodeAnswer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.streams[structs.Fold(answer.Node)]; s != nil && s.waiting[answer.ID] != nil {
		s.waiting[answer.ID] <- answer
		delete(s.waiting, answer.ID)
	}
}

func (d *Dispatcher) awaitStream(ctx context.Context, node string) *Stream {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	for {
		d.mu.Lock()
		s, opened := d.streams[node], d.opened
		d.mu.Unlock()
		if s != nil || !inTouch(d.state().Worker(node)) {
			return s
		}
		select {
		case <-opened:
		case <-ctx.Done():
			return nil
		}
	}
}

// await returns the ID under which an answer reaches the channel, or 0 if too many wait.
func (d *Dispatcher) await(s *Stream, answered chan *wire.NodeAnswer) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(s.waiting) == maxCallsPerNode {
		return 0
	}
	d.lastCall++
	s.waiting[d.lastCall] = answered
	return d.lastCall
}

func (d *Dispatcher) abandon(s *Stream, id uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(s.waiting, id)
}

package consensus

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// orderlyTransport keeps heartbeats from changing Raft's state behind the back of its main goroutine.
// Raft's own handler does so on the transport's goroutine: a deposed leader can then store entries
// under its successor's term, and a voter's term can go back.
//
// A heartbeat of the present term is still answered at once, so that a slow disk costs no election.
type orderlyTransport struct {
	networkTransport
	calls chan raft.RPC
	// heard holds an answered heartbeat until the main goroutine takes note of it. One is as good as many.
	heard chan raft.RPC
	open  context.Context
	stop  context.CancelFunc
	// lastBeat is nil until there has been one. missed fires suspectAfter later.
	lastBeat atomic.Pointer[heartbeat]
	missed   *time.Timer
}

type heartbeat struct {
	leader raft.ServerAddress
	at     time.Time
}

// silence returns the time since the last heartbeat, or 0 if there has been none.
func (t *orderlyTransport) silence() time.Duration {
	if last := t.lastBeat.Load(); last != nil {
		return time.Since(last.at)
	}
	return 0
}

func orderly(inner networkTransport) *orderlyTransport {
	t := &orderlyTransport{networkTransport: inner, calls: make(chan raft.RPC), heard: make(chan raft.RPC, 1), missed: time.NewTimer(math.MaxInt64)}
	t.open, t.stop = context.WithCancel(context.Background())
	go func() {
		for t.open.Err() == nil {
			select {
			case call := <-inner.Consumer():
				t.deliver(call)
			case call := <-t.heard:
				t.deliver(call)
			case <-t.open.Done():
			}
		}
	}()
	return t
}

func (t *orderlyTransport) deliver(call raft.RPC) {
	select {
	case t.calls <- call:
	case <-t.open.Done():
	}
}

// answerHeartbeats starts the quick answers. Until then heartbeats queue like any call.
func (t *orderlyTransport) answerHeartbeats(self raft.ServerID, currentTerm func() uint64) {
	header := rpcHeader
	header.ID = []byte(self)
	t.networkTransport.SetHeartbeatHandler(func(call raft.RPC) {
		beat, ok := call.Command.(*raft.AppendEntriesRequest)
		if !ok || beat.Term != currentTerm() {
			t.deliver(call)
			return
		}
		t.lastBeat.Store(&heartbeat{t.DecodePeer(beat.Addr), time.Now()})
		t.missed.Reset(suspectAfter)
		select {
		case t.heard <- raft.RPC{Command: beat, RespChan: make(chan raft.RPCResponse, 1)}:
		default:
		}
		call.Respond(&raft.AppendEntriesResponse{RPCHeader: header, Term: beat.Term, Success: true}, nil)
	})
}

var rpcHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

func (t *orderlyTransport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *orderlyTransport) Consumer() <-chan raft.RPC { return t.calls }

func (t *orderlyTransport) Close() error {
	t.stop()
	return t.networkTransport.Close()
}

const (
	// maxUnreadAnswers is far more than Raft leaves unread while it still reads.
	maxUnreadAnswers = 128
	// maxBatchBytes crosses a slow link within transportTimeout. Raft only counts
	// a batch's entries, and would send the same large ones for ever.
	maxBatchBytes = 32 << 20
	// repeatAfter bounds how late an idle pipeline is found broken, and so how long a restarted follower waits for the
	// commit index. At rest, Raft offers a repeat only after one to two restingCommitTimeout.
	repeatAfter = 500 * time.Millisecond
)

// networkTransport is all that Raft looks for in a transport.
type networkTransport interface {
	raft.Transport
	raft.WithPreVote
	raft.WithClose
}

// drainingTransport keeps Raft's pipelines from jamming. Raft ceases to read a pipeline's answers
// at the first refusal, and may yet send on it. That send would wait for ever behind an unread
// answer: the follower would get no more entries in that term, and the server could never shut down.
type drainingTransport struct {
	networkTransport
	moves       *moves
	awaitStored func(index uint64) error
}

func draining(t raft.Transport, awaitStored func(index uint64) error) drainingTransport {
	return drainingTransport{t.(networkTransport), new(moves), awaitStored}
}

// hold returns once Raft may act on a follower's answer to req. If it fails, Raft must not see the answer.
func (t drainingTransport) hold(id raft.ServerID, req *raft.AppendEntriesRequest) error {
	if len(req.Entries) == 0 {
		return nil
	}
	defer t.moves.await(id)
	return t.awaitStored(req.Entries[len(req.Entries)-1].Index)
}

// trim cuts a batch in place. Raft learns from the request how far it has come.
func trim(req *raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	size := 0
	for i, entry := range req.Entries {
		if size += len(entry.Data); size > maxBatchBytes && i > 0 {
			req.Entries = req.Entries[:i]
			break
		}
	}
	return req
}

func (t drainingTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	err := t.networkTransport.AppendEntries(id, target, trim(req), resp)
	return cmp.Or(t.hold(id, req), err)
}

func (t drainingTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	inner, err := t.networkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	open, stop := context.WithCancel(context.Background())
	p := &drainedPipeline{AppendPipeline: inner, answers: make(chan raft.AppendFuture, maxUnreadAnswers), stop: stop}
	go p.drain(open, func(req *raft.AppendEntriesRequest) error { return t.hold(id, req) })
	return p, nil
}

type drainedPipeline struct {
	raft.AppendPipeline
	answers chan raft.AppendFuture
	stop    context.CancelFunc
	// commit is the index that was last sent as committed, at sentAt.
	commit uint64
	sentAt time.Time
}

func (p *drainedPipeline) drain(open context.Context, hold func(*raft.AppendEntriesRequest) error) {
	for {
		select {
		case answer := <-p.AppendPipeline.Consumer():
			if hold(answer.Request()) != nil {
				_ = p.Close() // the server is stopping
				return
			}
			select {
			case p.answers <- answer:
			default:
				_ = p.Close() // the next send fails, and Raft starts afresh
			}
		case <-open.Done():
			return
		}
	}
}

// AppendEntries leaves out most requests that have no news, which Raft makes many times a second beside its heartbeats. Raft does not use the future.
func (p *drainedPipeline) AppendEntries(req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	if len(req.Entries) == 0 && req.LeaderCommitIndex == p.commit && time.Since(p.sentAt) < repeatAfter {
		return nil, nil
	}
	p.commit, p.sentAt = req.LeaderCommitIndex, time.Now()
	return p.AppendPipeline.AppendEntries(trim(req), resp)
}

func (p *drainedPipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

func (p *drainedPipeline) Close() error {
	p.stop()
	return p.AppendPipeline.Close()
}

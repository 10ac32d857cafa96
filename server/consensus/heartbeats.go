package consensus

import (
	"context"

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
}

func orderly(inner networkTransport) *orderlyTransport {
	t := &orderlyTransport{networkTransport: inner, calls: make(chan raft.RPC), heard: make(chan raft.RPC, 1)}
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

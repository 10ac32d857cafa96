package consensus

import (
	"context"

	"github.com/hashicorp/raft"
)

const (
	// maxUnreadAnswers is far more than Raft leaves unread while it still reads.
	maxUnreadAnswers = 128
	// maxBatchBytes crosses a slow link within transportTimeout. Raft only counts
	// a batch's entries, and would send the same large ones for ever.
	maxBatchBytes = 32 << 20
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
type drainingTransport struct{ networkTransport }

func draining(t raft.Transport) drainingTransport { return drainingTransport{t.(networkTransport)} }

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
	return t.networkTransport.AppendEntries(id, target, trim(req), resp)
}

func (t drainingTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	inner, err := t.networkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	open, stop := context.WithCancel(context.Background())
	p := &drainedPipeline{AppendPipeline: inner, answers: make(chan raft.AppendFuture, maxUnreadAnswers), stop: stop}
	go p.drain(open)
	return p, nil
}

type drainedPipeline struct {
	raft.AppendPipeline
	answers chan raft.AppendFuture
	stop    context.CancelFunc
}

func (p *drainedPipeline) drain(open context.Context) {
	for {
		select {
		case answer := <-p.AppendPipeline.Consumer():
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

func (p *drainedPipeline) AppendEntries(req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	return p.AppendPipeline.AppendEntries(trim(req), resp)
}

func (p *drainedPipeline) Consumer() <-chan raft.AppendFuture { return p.answers }

func (p *drainedPipeline) Close() error {
	p.stop()
	return p.AppendPipeline.Close()
}

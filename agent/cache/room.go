package cache

import (
	"context"
	"sync"
	"time"

	"github.com/muster-cluster/muster/structs"
)

const (
	// SmallReply is the size up to which a reply needs no room. A socket's buffer takes about as much.
	SmallReply = 64 << 10
	// Replies up to mediumReply have a pool of their own, so that they never wait for a listing of the whole store.
	mediumReply = 1 << 20
	poolBytes   = 32 << 20
	// roomTimeout is how long a read waits for room. It is within revalidationTimeout.
	roomTimeout = 6 * time.Second
	// A reservation of a whole pool lasts for handOver after its reply is made, so that Hold takes the room before the next read does.
	handOver = 40 * time.Millisecond
	// A reader that keeps others waiting has sendTimeout, and a second more for each sendRate bytes.
	sendTimeout = 2 * time.Second
	sendRate    = 8 << 20
)

var errNoRoom = structs.Errorf(structs.Overloaded, "this agent is sending as many large replies as it has room for; try again later, or ask for less")

// Room bounds the replies that an agent is making or sending.
type Room struct{ medium, large *pool }

// NewRoom returns an empty one.
func NewRoom() *Room { return &Room{newPool(), newPool()} }

func (r *Room) poolFor(bytes int) *pool {
	if bytes <= mediumReply {
		return r.medium
	}
	return r.large
}

type pool struct {
	// turn is held by the first of those who wait, and freed wakes that one.
	turn, freed chan struct{}

	mu   sync.Mutex
	used int
	// sending is keyed by the first byte, since many may be sent one reply.
	sending map[*byte]*sending
}

type sending struct {
	bytes   int
	due     time.Time
	senders map[*func()]struct{}
}

func newPool() *pool {
	return &pool{turn: make(chan struct{}, 1), freed: make(chan struct{}, 1), sending: map[*byte]*sending{}}
}

// share lets the largest reply be sent, and smaller ones beside it.
func share(bytes int) int { return min(bytes, poolBytes*3/4) }

// reserve waits for the room to make a reply, and cuts off the slow readers that are in the way.
func (r *Room) reserve(ctx context.Context, bytes int) (release func(), _ error) {
	p, bytes := r.poolFor(bytes), share(bytes)
	ctx, cancel := context.WithTimeoutCause(ctx, roomTimeout, errNoRoom)
	defer cancel()
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for {
		next, taken := p.take(bytes)
		if taken {
			return func() {
				time.AfterFunc(handOver*time.Duration(bytes)/poolBytes, func() {
					p.mu.Lock()
					defer p.mu.Unlock()
					p.free(bytes)
				})
			}, nil
		}
		select {
		case <-p.freed:
		case <-time.After(next):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// take says when to try again, if it cannot.
func (p *pool) take(bytes int) (next time.Duration, taken bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.used+bytes > poolBytes {
		key := p.firstDue()
		if key == nil {
			return sendTimeout, false
		} else if next = time.Until(p.sending[key].due); next > 0 {
			return next, false
		}
		p.cutOff(key)
	}
	p.used += bytes
	return 0, true
}

func (p *pool) firstDue() (first *byte) {
	for key, s := range p.sending {
		if first == nil || s.due.Before(p.sending[first].due) {
			first = key
		}
	}
	return first
}

func (p *pool) cutOff(key *byte) {
	for abort := range p.sending[key].senders {
		(*abort)()
	}
	p.forget(key)
}

func (p *pool) forget(key *byte) {
	p.free(p.sending[key].bytes)
	delete(p.sending, key)
}

func (p *pool) free(bytes int) {
	p.used -= bytes
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

// Track counts a reply, known by its first byte, until release, which may be called again. It is made already, so it does not wait: if the
// room is overdrawn threefold, the longest sends are cut off. abort must end the send, and not block.
func (r *Room) Track(key *byte, bytes int, abort func()) (release func()) {
	if bytes <= SmallReply {
		return func() {}
	}
	p := r.poolFor(bytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sending[key]
	if s == nil {
		s = &sending{bytes: share(bytes), senders: map[*func()]struct{}{}}
		for p.used+s.bytes > 3*poolBytes && len(p.sending) > 0 {
			p.cutOff(p.firstDue())
		}
		s.due = time.Now().Add(sendTimeout + time.Duration(bytes)*time.Second/sendRate)
		p.sending[key], p.used = s, p.used+s.bytes
	}
	s.senders[&abort] = struct{}{}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if delete(s.senders, &abort); len(s.senders) == 0 && p.sending[key] == s {
			p.forget(key)
		}
	}
}

package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

const (
	// holdTimeout is how long a call waits for there to be a leader, beside the Spread, by which a leader's lease is longer too.
	holdTimeout = 7 * time.Second
	// retryPause is the mean pause between tries, once the first redirection has been followed.
	retryPause = 25 * time.Millisecond
	// spreadEach is about what it costs the servers to take an agent back.
	spreadEach = 400 * time.Microsecond
	maxSpread  = 5 * time.Second
)

// Spread returns the time over which the agents of a cluster that size come back to a leader that they have all lost.
// All at once, thousands would take the servers' time from the election.
func Spread(members int) time.Duration { return min(time.Duration(members)*spreadEach, maxSpread) }

// unreachable is a failure to hear from a server.
type unreachable struct {
	address string
	cause   error
	// uncertain is set if a write may have reached it.
	uncertain bool
}

func (u *unreachable) Error() string { return fmt.Sprintf("server %s: %v", u.address, u.cause) }

// router picks the server for each try of a call.
type router struct {
	servers func() []string
	// self is this agent's own server, if it has one. knownLeader, if set, says whom that one follows.
	self        string
	knownLeader func() string
	// members counts the agents of the cluster.
	members func() int

	mu sync.Mutex
	// leader and nearby are the servers that last answered a call that needs the
	// leader and one that does not.
	leader, nearby string
}

// route calls try with one server after another until one answers. The time for
// which servers hold the call before blockUntil does not count towards holdTimeout.
func (r *router) route(ctx context.Context, needsLeader bool, blockUntil time.Time, try func(address string) error) error {
	var (
		giveUp    time.Time
		uncertain bool
	)
	address := r.first(needsLeader)
	for tries := 0; ; tries++ {
		var err error = &Redirect{}
		began := time.Now()
		if address != "" {
			err = try(address)
		}
		redirect, redirected := errors.AsType[*Redirect](err)
		lost, failed := errors.AsType[*unreachable](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case uncertain && structs.CodeOf(err) == structs.Overloaded: // which would say that nothing was written
			return structs.Errorf(structs.Unavailable, "the leader is overloaded, and an earlier try went unanswered. The write may yet take effect")
		case !redirected && !failed:
			r.remember(needsLeader, address)
			return err
		case tries == 0 && failed && r.self != "" && !began.Before(blockUntil): // its own server named a leader that hangs
			giveUp = time.Now().Add(r.hold() - min(time.Since(began), attemptTimeout))
		case tries == 0:
			giveUp = time.Now().Add(r.hold())
		case began.Before(blockUntil):
			giveUp = giveUp.Add(min(time.Since(began), blockUntil.Sub(began)))
		}
		uncertain = uncertain || redirected && redirect.Uncertain || failed && lost.uncertain
		if time.Now().After(giveUp) {
			return r.noLeader(lost, uncertain)
		}
		if redirected && redirect.Leader != "" {
			address = redirect.Leader
		} else {
			address = r.another(needsLeader, address)
		}
		if tries > 0 && !Sleep(ctx, r.pause(tries)) {
			return ctx.Err()
		}
	}
}

func (r *router) hold() time.Duration { return holdTimeout + Spread(r.members()) }

// pause grows with the tries in a large cluster, where all the others are trying too.
func (r *router) pause(tries int) time.Duration {
	mean := max(retryPause, min(retryPause<<min(tries-1, 10), Spread(r.members())/4))
	return mean/2 + rand.N(mean)
}

// passOver has the next call ask another server who leads, since this one may be gone.
func (r *router) passOver(address string) {
	other := r.another(true, address)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader == address {
		r.leader = other
	}
}

// first prefers the agent's own server, which knows of a new leader while the last one may just hang.
func (r *router) first(needsLeader bool) string {
	if r.knownLeader != nil && needsLeader {
		return cmp.Or(r.knownLeader(), r.self)
	} else if r.self != "" {
		return r.self
	}
	r.mu.Lock()
	address := r.leader
	if !needsLeader {
		address = r.nearby
	}
	r.mu.Unlock()
	if address == "" {
		return r.another(needsLeader, "")
	}
	return address
}

// another picks a server other than the one that just failed, if there is a choice.
// An agent's own server hears of a new leader as soon as any does.
func (r *router) another(needsLeader bool, failed string) string {
	if r.self != "" && r.self != failed && needsLeader {
		return r.self
	}
	others := slices.DeleteFunc(slices.Clone(r.servers()), func(address string) bool { return address == failed })
	if len(others) == 0 {
		return failed
	}
	return others[rand.N(len(others))]
}

func (r *router) remember(needsLeader bool, address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if needsLeader {
		r.leader = address
	} else {
		r.nearby = address
	}
}

// noLeader starts with the words that Consul's clients look for.
func (r *router) noLeader(lost *unreachable, uncertain bool) error {
	detail := "a majority of the servers must be up and in touch; see `muster members`, and `muster operator recover` if most are lost for good"
	switch {
	case len(r.servers()) == 0:
		detail = "this agent knows no server; join it to one with `muster join` or -retry-join"
	case lost != nil:
		detail = "server " + lost.address + " does not answer; " + detail
	}
	if uncertain {
		detail += ". The write may yet take effect"
	}
	return structs.Errorf(structs.Unavailable, "No cluster leader: %s", detail)
}

// pool keeps one connection to each server that has been called. gRPC closes one that is unused,
// so the followers need not ping every agent that has once asked them the way, and a server that is gone costs only its entry.
type pool struct {
	// keys is nil on an open cluster.
	keys *keys.Identity

	mu       sync.Mutex
	batchers map[string]*batcher
	closed   bool
}

func (p *pool) get(address string) (*batcher, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, net.ErrClosed
	}
	if r := p.batchers[address]; r != nil {
		return r, nil
	}
	b := &batcher{}
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		socket, err := Dial(ctx, address, ProtocolGRPC, p.keys)
		if err == nil {
			b.socket.Store(&socket)
		}
		return socket, err
	}
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(dial),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(msgpackCodec{}), grpc.MaxCallRecvMsgSize(maxMessageBytes)),
		grpc.WithStaticStreamWindowSize(flowWindow),
		grpc.WithStaticConnWindowSize(flowWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithIdleTimeout(pingAfter),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 2 * time.Second,
		}),
	)
	if err != nil {
		return nil, err
	}
	if p.batchers == nil {
		p.batchers = map[string]*batcher{}
	}
	b.conn, p.batchers[address] = conn, b
	return b, nil
}

// hangUp breaks the present connection to a server. The next call makes another.
func (p *pool) hangUp(address string) {
	if b, err := p.get(address); err == nil {
		if socket := b.socket.Swap(nil); socket != nil {
			(*socket).Close()
		}
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for _, r := range p.batchers {
		r.conn.Close()
	}
}

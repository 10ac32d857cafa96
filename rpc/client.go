package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// attemptTimeout is how long a server has to answer, beyond any wait that was asked for.
const attemptTimeout = 5 * time.Second

// Client sends calls to the servers. It is safe for concurrent use.
type Client struct {
	// Name is its agent's, for the audit trail. Set it before any call.
	Name string

	router router
	pool   pool
	calls  *calls
	local  *Server
	// peer is this agent as its keys show it, and enrolling is set until the leader has accepted those.
	peer      keys.Peer
	enrolling atomic.Bool
	// doubted is when it last asked whether a slow leader still leads, in Unix nanoseconds.
	doubted atomic.Int64
}

// NewClient returns a client of the servers whose addresses the function lists.
func NewClient(servers func() []string) *Client {
	return &Client{router: router{servers: servers, members: func() int { return 1 }}, calls: newCalls()}
}

// UseLocal has calls for the given address handled in this process. Call it before any other method.
func (c *Client) UseLocal(address string, server *Server) {
	c.router.self, c.router.knownLeader, c.local = address, server.leader, server
}

// UseMembers tells the client how to count the cluster's agents. Call it before any other method.
func (c *Client) UseMembers(count func() int) { c.router.members = count }

// AwaitTurn waits for a random part of the cluster's Spread, and reports false if ctx ends first.
func (c *Client) AwaitTurn(ctx context.Context) bool {
	return Sleep(ctx, rand.N(Spread(c.router.members())+1))
}

// Close ends all connections.
func (c *Client) Close() { c.pool.close() }

// Call makes the read. The reply may be shared with the state store, so it must not be changed.
func (m Read[Q, R]) Call(ctx context.Context, c *Client, q *Q, opts Options) (R, Meta, error) {
	if opts.After == 0 {
		opts.Wait = 0
	} else if opts.Wait <= 0 {
		opts.Wait = DefaultWait
	}
	req, until := &Request[Q]{Options: opts, Body: q}, time.Now().Add(opts.Wait)
	var resp response[R]
	err := c.router.route(ctx, opts.Consistency != Stale, until, func(address string) error {
		req.Options.Wait = max(time.Until(until), 0) // an election does not restart the wait
		return attempt(ctx, c, address, m.method, opts.Consistency != Stale, req, &resp)
	})
	return resp.Body, resp.Meta, err
}

// Call makes the write.
func (m Write[Q, R]) Call(ctx context.Context, c *Client, q *Q) (R, error) {
	call := c.calls.begin()
	defer c.calls.end(call)
	return routed[R](ctx, c, m.method, true, &Request[Q]{Call: call, Body: q})
}

// Call asks the leader.
func (m LeaderCall[Q, R]) Call(ctx context.Context, c *Client, q *Q) (R, error) {
	return routed[R](ctx, c, m.method, true, &Request[Q]{Body: q})
}

// Call asks this agent's own server if it has one, and otherwise any.
func (m ServerCall[Q, R]) Call(ctx context.Context, c *Client, q *Q) (R, error) {
	return routed[R](ctx, c, m.method, false, &Request[Q]{Body: q})
}

// CallAt asks the server at address, once.
func (m ServerCall[Q, R]) CallAt(ctx context.Context, c *Client, address string, q *Q) (R, error) {
	var resp response[R]
	err := attempt(ctx, c, address, m.method, false, &Request[Q]{Body: q}, &resp)
	return resp.Body, err
}

func routed[R, Q any](ctx context.Context, c *Client, m method, needsLeader bool, req *Request[Q]) (R, error) {
	if body, ok := any(req.Body).(wire.Pinner); ok && req.Body != nil && body.Pins() {
		ctx = WithTimeout(ctx, wire.PinTimeout)
	}
	var resp response[R]
	err := c.router.route(ctx, needsLeader, time.Time{}, func(address string) error { return attempt(ctx, c, address, m, needsLeader, req, &resp) })
	return resp.Body, err
}

func attempt[Q, R any](ctx context.Context, c *Client, address string, m method, needsLeader bool, req *Request[Q], resp *response[R]) error {
	ctx, cancel := context.WithTimeout(ctx, req.Options.Wait+attemptTimeout+timeoutOf(ctx))
	defer cancel()
	*resp, req.Credential, req.Source = response[R]{}, CredentialOf(ctx), c.sourceOf(ctx)
	var (
		err     error
		reached = true
		early   = c.enrolling.Load()
	)
	if address == c.router.self {
		resp.Body, resp.Meta, err = c.local.handlers[m.name].(Handler[Q, R])(c.asSelf(ctx), req)
	} else {
		// Only a front end's calls do this, or thousands of nodes would at once, whenever the leader is busy.
		if needsLeader && req.Source != nil && req.Options.Wait == 0 {
			defer c.doubt(ctx, address)()
		} else if needsLeader {
			defer c.pool.waitOn(address)()
		}
		reached, err = invoke(ctx, c, address, forRequest(m, req.Body), req, resp)
	}
	switch redirect, redirected := errors.AsType[*Redirect](err); {
	case redirected:
		redirect.Uncertain = redirect.Uncertain && req.Call != nil
	case early && structs.CodeOf(err) == structs.Denied:
		return &Redirect{}
	case err != nil && ctx.Err() != nil, status.Code(err) == codes.Unavailable, status.Code(err) == codes.DeadlineExceeded:
		return &unreachable{address: address, cause: err, uncertain: reached && req.Call != nil}
	}
	return err
}

// invoke also reports whether the request may have left this machine.
func invoke[Q, R any](ctx context.Context, c *Client, address string, m method, req *Request[Q], resp *response[R]) (bool, error) {
	batcher, err := c.pool.get(address)
	if err != nil {
		return false, err
	}
	var reached bool
	if req.Call != nil && batchable[R]() && timeoutOf(ctx) == 0 {
		reached, err = sendWrite(ctx, batcher, m, req, resp)
	} else {
		reached, err = send(ctx, batcher.conn, m, req, resp)
	}
	switch status.Code(err) {
	case codes.OK:
		return true, resp.err()
	case codes.ResourceExhausted:
		return true, structs.Errorf(structs.TooLarge, "%s: %s", m.name, status.Convert(err).Message())
	case codes.Unimplemented:
		return true, m.unknownTo(address)
	default:
		return reached, err
	}
}

func send[Q, R any](ctx context.Context, conn *grpc.ClientConn, m method, req *Q, resp *R) (reached bool, _ error) {
	var server peer.Peer
	err := conn.Invoke(ctx, m.path(), req, resp, grpc.Peer(&server))
	return server.Addr != nil, err
}

// Follow opens the stream on the leader and calls receive with each message, until
// ctx ends or the stream breaks. It does not reopen a stream that has begun.
func (m Stream[Q, R]) Follow(ctx context.Context, c *Client, q *Q, receive func(R) error) error {
	var (
		ended  error
		source string
	)
	err := c.router.route(ctx, true, time.Time{}, func(address string) error {
		began := false
		err := m.follow(ctx, c, address, &Request[Q]{Body: q, Credential: CredentialOf(ctx), Source: c.sourceOf(ctx)}, func(msg R) error {
			began = true
			return receive(msg)
		})
		switch {
		case began:
			ended, source = err, address
			return nil
		case status.Code(err) == codes.Unavailable:
			return &unreachable{address: address, cause: err}
		}
		return err
	})
	if status.Code(ended) == codes.Unavailable {
		c.router.passOver(source)
	}
	return errors.Join(err, ended)
}

func (m Stream[Q, R]) follow(ctx context.Context, c *Client, address string, req *Request[Q], receive func(R) error) error {
	if address == c.router.self {
		return c.local.handlers[m.name].(StreamHandler[Q, R])(c.asSelf(ctx), req, receive)
	}
	batcher, err := c.pool.get(address)
	if err != nil {
		return err
	}
	defer c.pool.waitOn(address)()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := batcher.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, forRequest(m.method, req.Body).path())
	if err != nil {
		return err
	}
	// After io.EOF, the next receive gives the real cause.
	if err := stream.SendMsg(req); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("open %s: %w", m.name, err)
	}
	for {
		var resp response[R]
		if err := stream.RecvMsg(&resp); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := resp.err(); err != nil {
			return err
		}
		if err := receive(resp.Body); err != nil {
			return err
		}
	}
}

type timeoutKey struct{}

// WithTimeout returns a context whose calls give a server that much longer to answer, for work that is slow by nature.
func WithTimeout(ctx context.Context, extra time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, extra)
}

func timeoutOf(ctx context.Context) time.Duration {
	extra, _ := ctx.Value(timeoutKey{}).(time.Duration)
	return extra
}

// enrolPause is the mean pause before a broken enrolment is opened again.
const enrolPause = 200 * time.Millisecond

// UseKeys has the client prove an identity, and call only holders of the server key. Call it before any other method.
func (c *Client) UseKeys(id *keys.Identity) { c.pool.keys, c.peer = id, id.Peer() }

// asSelf returns the context of a call to this agent's own server.
func (c *Client) asSelf(ctx context.Context) context.Context {
	if c.pool.keys == nil {
		return ctx
	}
	return context.WithValue(ctx, peerKey{}, c.peer)
}

// Enrolment returns the part of an agent that enrols it with each leader and renews
// its HTTPS certificate. The part fails only if the cluster refuses the node. Until
// it first succeeds, the client's other calls wait for it as they would for a leader.
func (c *Client) Enrolment(self structs.Member, log *slog.Logger) (run func(context.Context) error) {
	c.enrolling.Store(!c.peer.Server)
	return func(ctx context.Context) error {
		defer c.enrolling.Store(false)
		for {
			err := Enrol.Follow(ctx, c, &self, func(certificate []byte) error {
				if c.enrolling.Store(false); len(certificate) == 0 {
					return nil
				}
				return c.pool.keys.SetCertificate(certificate)
			})
			switch structs.CodeOf(err) {
			case structs.Denied, structs.Conflict, structs.Invalid:
				return err
			}
			if !Sleep(ctx, enrolPause/2+rand.N(enrolPause)) || !c.enrolling.Load() && !c.AwaitTurn(ctx) {
				return nil
			}
			log.Debug("enrolling again", "cause", err)
		}
	}
}

// Package ipc serves Hadoop's remote calls: framing, logins and dispatch.
//
// Only the login is protected. Everything after it, tokens included, travels in the clear.
package ipc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/rpc"
)

const (
	// MaxFrame bounds a request. Until a peer has logged in, the bound is maxLoginFrame.
	MaxFrame      = 4 << 20
	maxLoginFrame = 16 << 10
	// maxConnections is per listener. More wait in the kernel's backlog.
	maxConnections = 4096
	// maxCalls bounds the unanswered calls of one connection, and maxServerCalls those
	// of all. A connection is not read while it has to wait.
	maxCalls       = 32
	maxServerCalls = 4096
	// roomForLarge bounds the bytes of unanswered requests above smallFrame. Small
	// ones need no room, so that slow uploads cannot hold up heartbeats.
	roomForLarge = 64 << 20
	smallFrame   = 16 << 10

	// loginTimeout covers everything before the first call.
	loginTimeout = 20 * time.Second
	// frameTimeout is for a frame to pass, either way, once it has begun.
	frameTimeout = 30 * time.Second
	// callTimeout is when Hadoop's clients give up on a call.
	callTimeout = 2 * time.Minute
	// idleTimeout ends a silent connection. A client that awaits a reply pings every minute.
	idleTimeout = 3 * time.Minute
	// lingerTimeout is how long a refused peer has to read the reason.
	lingerTimeout = 2 * time.Second
	// acceptPause follows a failed accept, as when descriptors run out.
	acceptPause = 50 * time.Millisecond
)

// Caller is who is on a connection.
type Caller struct {
	// User is a mere claim unless Token is set.
	User string
	// Token is what the caller logged in with, or zero.
	Token token.Identifier
}

// Policy says who may call a protocol.
type Policy struct {
	// Simple lets in callers without a token, as whichever user they name.
	Simple bool
	// Token lets in callers with a token of this kind.
	Token token.Kind
}

func (p Policy) allows(caller Caller) bool {
	if kind := caller.Token.Kind(); kind != "" {
		return kind == p.Token
	}
	return p.Simple
}

// Config is what a server needs. Errors from its functions reach the client as a handler's do.
type Config struct {
	// Protocols are those that are served.
	Protocols map[Protocol]Policy
	// Identify returns a token's password, and who a peer is, Token included, if it proves
	// to know that. The identifier is not yet to be trusted. Only policies with a token need this.
	Identify func(ctx context.Context, identifier []byte) (password []byte, caller Caller, err error)
	// Admit, if set, can refuse any call before its handler runs. A connection outlasts
	// its login, so this is the place to notice a cancelled token or lost leadership.
	Admit  func(context.Context, Caller) error
	Logger *slog.Logger
}

// Server answers calls with the handlers given to Handle.
type Server struct {
	cfg         Config
	handlers    map[methodName]handler
	slots, room *semaphore.Weighted
	// takesSimple and takesTokens tell whether any policy does. A login does not say for which protocol it is.
	takesSimple, takesTokens bool
}

// NewServer returns a server without handlers, which does nothing until Serve is called.
func NewServer(cfg Config) *Server {
	s := &Server{
		cfg: cfg, handlers: map[methodName]handler{},
		slots: semaphore.NewWeighted(maxServerCalls), room: semaphore.NewWeighted(roomForLarge),
	}
	for _, policy := range cfg.Protocols {
		s.takesSimple = s.takesSimple || policy.Simple
		s.takesTokens = s.takesTokens || policy.Token != ""
	}
	if s.takesTokens && cfg.Identify == nil {
		panic("ipc: a policy names a token, but Identify is nil")
	}
	return s
}

// Serve answers calls until ctx ends. It then closes the listener and its
// connections, and waits for their handlers.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer listener.Close()
	context.AfterFunc(ctx, func() { listener.Close() })

	slots := semaphore.NewWeighted(maxConnections)
	for slots.Acquire(ctx, 1) == nil {
		peer, err := listener.Accept()
		switch {
		case err == nil:
			serving.Go(func() {
				defer slots.Release(1)
				s.serveConn(ctx, peer)
			})
		case errors.Is(err, net.ErrClosed) && ctx.Err() == nil:
			return fmt.Errorf("serve Hadoop IPC on %s: %w", listener.Addr(), err)
		default:
			slots.Release(1)
			rpc.Sleep(ctx, acceptPause)
		}
	}
	return nil
}

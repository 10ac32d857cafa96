package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

// Config is what a server needs from its agent.
type Config struct {
	NodeID     string
	Datacenter string
	// Listener is the server port, and Advertise is how others reach it.
	Listener  net.Listener
	Advertise netip.AddrPort
	// Dir holds the log and snapshots. If it is empty they are kept in memory.
	Dir string
	// Expect is how many servers form a new cluster, or 0 to wait to be added to one.
	Expect     int
	Compaction Compaction
	Membership Membership
	// Keys is nil on an open cluster.
	Keys *keys.Identity
	// IsAdminToken knows the tokens that came with the keys. It is nil on an open cluster, where all may do all.
	IsAdminToken func(secret string) bool
	// Client reaches the other servers.
	Client *rpc.Client
	Logger *slog.Logger
}

// Membership is gossip's view of the cluster.
type Membership interface {
	// Members lists every agent that gossip knows, this one included.
	Members() []structs.Member
	// Changed returns a channel that is closed at the next change of Members.
	Changed() <-chan struct{}
	// ForceLeave declares a failed member gone.
	ForceLeave(name string) error
}

// Server is one member of the Raft cluster.
type Server struct {
	cfg       Config
	log       *slog.Logger
	fsm       *fsm.FSM
	raft      *raft.Raft
	transport raft.Transport
	storage   *storage
	mux       *rpc.Mux
	handlers  *rpc.Server
	inFlight  inFlight

	// leading is set from when a new leader has applied the whole log until it is deposed.
	leading atomic.Pointer[leadership]
	// caughtUp is set once the state has been as new as the leader's. Before
	// that it may be as old as the last snapshot.
	caughtUp atomic.Bool
	// bootstrapping keeps status calls out while the server decides to form a cluster.
	bootstrapping sync.Mutex
}

// New opens the server's storage and starts Raft. Run must follow.
func New(cfg Config) (*Server, error) {
	s := &Server{
		cfg: cfg, log: cfg.Logger, fsm: fsm.New(), handlers: rpc.NewServer(), inFlight: newInFlight(),
		mux: rpc.NewMux(cfg.Listener, net.TCPAddrFromAddrPort(cfg.Advertise), cfg.Keys),
	}
	if err := s.startRaft(); err != nil {
		return nil, err
	}
	s.bindMethods()
	return s, nil
}

// Handlers lets the agent call its own server without the network.
func (s *Server) Handlers() *rpc.Server { return s.handlers }

// Run serves until ctx ends, a file turns out to be damaged, or the state machine meets an entry that it cannot read.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.mux.Serve(ctx) })
	group.Go(func() error { return s.handlers.Serve(ctx, s.mux.Listener(rpc.ProtocolGRPC)) })
	group.Go(func() error { return s.storage.Run(ctx) })
	group.Go(func() error { s.logStorage(ctx); return nil })
	group.Go(func() error { s.boundLog(ctx); return nil })
	group.Go(func() error { return s.bootstrap(ctx) })
	group.Go(func() error { s.catchUp(ctx); return nil })
	group.Go(func() error { s.dropRemoved(ctx); return nil })
	group.Go(func() error { s.followLeadership(ctx); return nil })
	group.Go(func() error { s.succeedDeadLeaders(ctx); return nil })
	group.Go(func() error {
		var halted error
		select {
		case halted = <-s.fsm.Halted():
		case <-ctx.Done():
		}
		stopped := make(chan error, 1)
		go func() { stopped <- s.raft.Shutdown().Error() }()
		select {
		case err := <-stopped:
			return errors.Join(halted, err)
		case <-s.storage.Failed():
			return errors.Join(halted, s.transport.(raft.WithClose).Close())
		}
	})
	return errors.Join(group.Wait(), s.storage.close())
}

// Package consensus is all that knows hashicorp/raft. It replicates the state machine behind a few calls:
// Propose and Decide write, a Term is a spell as the leader, and Term.Confirm makes a read consistent.
//
// It also forms the cluster, keeps the voters in step with the recorded servers, and mends what
// Raft's own transport gets wrong.
package consensus

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

// Config is what a Node needs.
type Config struct {
	NodeID string
	// Listener is Raft's share of the server port.
	Listener net.Listener
	// Dir holds the log and snapshots. If it is empty they are kept in memory.
	Dir string
	// Expect is how many servers form a new cluster, or 0 to wait to be added to one.
	Expect int
	Tuning
	Membership Membership
	// Keys is nil on an open cluster.
	Keys *keys.Identity
	// Client reaches the other servers.
	Client *rpc.Client
	Logger *slog.Logger
}

// Tuning is what an operator may change of Raft.
type Tuning struct {
	Compaction
	// EarlyElection has a follower stand as soon as its leader's port refuses connections.
	EarlyElection bool
}

// DefaultTuning suits a busy cluster.
var DefaultTuning = Tuning{DefaultCompaction, true}

// Membership is gossip's view of the cluster.
type Membership interface {
	// Members lists every agent that gossip knows, this one included.
	Members() []structs.Member
	// Changed returns a channel that is closed at the next change of Members.
	Changed() <-chan struct{}
}

// Node is one member of the Raft cluster.
type Node struct {
	FSM *fsm.FSM
	Log *slog.Logger

	cfg       Config
	raft      *raft.Raft
	transport *orderlyTransport
	storage   *storage
	inFlight  inFlight
	caughtUp  atomic.Bool
	// bootstrapping keeps status calls out while the server decides to form a cluster.
	bootstrapping sync.Mutex
}

// New opens the storage and starts Raft. Run must follow.
func New(cfg Config) (*Node, error) {
	n := &Node{FSM: fsm.New(), Log: cfg.Logger, cfg: cfg, inFlight: newInFlight()}
	return n, n.startRaft()
}

// Run calls lead for each term, once all earlier entries are applied. It returns when ctx ends, a
// file turns out to be damaged, or the state machine meets an entry that it cannot read.
func (n *Node) Run(ctx context.Context, lead func(*Term)) error {
	group, ctx := errgroup.WithContext(ctx)
	loops := []func(context.Context){n.logStorage, n.boundLog, n.catchUp, func(ctx context.Context) { n.followLeadership(ctx, lead) }}
	if n.cfg.EarlyElection {
		loops = append(loops, n.electEarly)
	}
	for _, loop := range loops {
		group.Go(func() error { loop(ctx); return nil })
	}
	group.Go(func() error { return n.storage.Run(ctx) })
	group.Go(func() error { return n.bootstrap(ctx) })
	group.Go(func() error {
		select {
		case halted := <-n.FSM.Halted():
			return halted
		case <-ctx.Done():
			return nil
		}
	})
	group.Go(func() error {
		<-ctx.Done()
		return n.shutDown()
	})
	return errors.Join(group.Wait(), n.storage.Close())
}

func (n *Node) shutDown() error {
	stopped := make(chan error, 1)
	go func() { stopped <- n.raft.Shutdown().Error() }()
	select {
	case err := <-stopped:
		return err
	case <-n.storage.Failed():
		return n.transport.Close()
	}
}

// Package consensus is all that knows hashicorp/raft. It replicates the state machine behind a few calls:
// Propose and Decide write, a Term is a spell as the leader, and Term.Confirm makes a read consistent.
//
// It also forms the cluster, keeps the voters in step with the recorded servers, and mends what
// Raft's own transport gets wrong.
package consensus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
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
	// EarlyElection has a follower stand as soon as its leader is known to be gone.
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
	settings  *settings
	transport *orderlyTransport
	storage   *storage
	moves     *moves
	proposer  proposer
	rest      rest
	clock     steadyClock
	caughtUp  atomic.Bool
	// bootstrapping keeps status calls out while the server decides to form a cluster.
	bootstrapping sync.Mutex
}

// New opens the storage and starts Raft. Run must follow.
func New(cfg Config) (*Node, error) {
	n := &Node{FSM: fsm.New(), Log: cfg.Logger, cfg: cfg}
	return n, n.startRaft()
}

// Run calls lead for each term, once all earlier entries are applied. It returns when ctx ends, a
// file turns out to be damaged, or the state machine meets an entry that it cannot read.
func (n *Node) Run(ctx context.Context, lead func(*Term)) error {
	group, ctx := errgroup.WithContext(ctx)
	loops := []func(context.Context){n.logStorage, n.boundLog, n.followClusterSize, n.catchUp, n.followClock, func(ctx context.Context) { n.followLeadership(ctx, lead) }}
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

const (
	// ElectionTimeout is how long a follower in a small cluster goes without its leader before it stands.
	ElectionTimeout = 400 * time.Millisecond
	// soloTimeout has a server without a disk, which starts alone, elect itself at once.
	soloTimeout = 20 * time.Millisecond
	// maxBatch is how many entries share one fsync and one message. Raft allocates room for this many at each
	// commit, and a follower that is behind gets this many in each round trip.
	maxBatch = 256

	transportTimeout = 10 * time.Second
	transportPool    = 3
)

func (c *Config) electionTimeout() time.Duration {
	if c.Dir == "" {
		return soloTimeout
	}
	return ElectionTimeout
}

func (n *Node) startRaft() error {
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(n.cfg.NodeID)
	conf.Logger = libraryLogger(n.Log, "raft")
	timeout := n.cfg.electionTimeout()
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = timeout, timeout, timeout
	conf.MaxAppendEntries, conf.BatchApplyCh = maxBatch, true
	conf.ShutdownOnRemove = false // the agent goes on, and may be added again
	c := n.cfg.Compaction
	conf.SnapshotInterval, conf.SnapshotThreshold, conf.TrailingLogs = c.Interval, c.ThresholdFor(0), c.TrailingLogs

	var err error
	if n.storage, err = openStorage(n.cfg.Dir); err != nil {
		return err
	}
	n.storage.Reserve() // before any container can start
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: raftStream{n.cfg.Listener, n.cfg.Keys, n.storage}, Logger: conf.Logger,
		MaxPool: transportPool, Timeout: transportTimeout, MsgpackUseNewTimeFormat: true,
	})
	book := &addressBook{self: raft.Server{ID: conf.LocalID, Address: transport.LocalAddr()}, membership: n.cfg.Membership, failures: map[raft.ServerID]int{}}
	drained := draining(n.storage.Transport(transport), n.storage.AwaitStored)
	n.transport, n.moves = orderly(followingTransport{drained, book}), drained.moves
	if n.raft, err = raft.NewRaft(conf, halting{n.FSM}, n.storage.Log, n.storage.Votes, n.storage.Snapshots, n.transport); err != nil {
		n.transport.Close()
		_ = n.storage.Close() // the first failure is the one to report
		return fmt.Errorf("start Raft from %s: %w", n.cfg.Dir, whyNotStarted(n.FSM, err))
	}
	n.settings, n.proposer.apply = settingsOf(n.raft), n.apply
	n.storage.Overlap(func() bool { return n.raft.State() == raft.Leader && n.HasOtherVoters() })
	n.transport.answerHeartbeats(conf.LocalID, n.raft.CurrentTerm)
	return nil
}

// halting stops the server at a snapshot that it cannot read. Raft would be sent the same one for ever.
type halting struct{ *fsm.FSM }

func (h halting) Restore(snapshot io.ReadCloser) error {
	err := h.FSM.Restore(snapshot)
	if err != nil {
		h.Halt(err)
	}
	return err
}

// whyNotStarted prefers the state machine's reason for refusing a snapshot, which Raft only logs.
func whyNotStarted(machine *fsm.FSM, err error) error {
	select {
	case reason := <-machine.Halted():
		return reason
	default:
		return err
	}
}

// raftStream is Raft's share of the server port.
type raftStream struct {
	net.Listener
	keys    *keys.Identity
	storage *storage
}

func (r raftStream) Accept() (net.Conn, error) {
	conn, err := r.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return storageConn{conn, r.storage}, nil
}

func (r raftStream) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	conn, err := rpc.Dial(ctx, string(address), rpc.ProtocolRaft, r.keys)
	if err != nil {
		return nil, err
	}
	return storageConn{conn, r.storage}, nil
}

// await waits for a future. Raft leaves some unresolved when it shuts down, so
// nothing but this goroutine, which then ends with the process, waits on one.
func await(ctx context.Context, future raft.Future) error {
	resolved := make(chan error, 1)
	go func() { resolved <- future.Error() }()
	select {
	case err := <-resolved:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// observe passes on those of Raft's events that matter. Any that come while one is unread are dropped.
func (n *Node) observe(matters raft.FilterFn) (_ <-chan raft.Observation, stop func()) {
	events := make(chan raft.Observation, 1)
	observer := raft.NewObserver(events, false, matters)
	n.raft.RegisterObserver(observer)
	return events, func() { n.raft.DeregisterObserver(observer) }
}

// peers returns the latest Raft configuration.
func (n *Node) peers() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

// libraryLogger returns a logger for Raft or autopilot that writes to log.
func libraryLogger(log *slog.Logger, name string) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(slogSink{log.With("part", name)})
	return logger
}

type slogSink struct{ log *slog.Logger }

var slogLevels = map[hclog.Level]slog.Level{
	hclog.Trace: slog.LevelDebug - 4, hclog.Debug: slog.LevelDebug, hclog.Warn: slog.LevelWarn, hclog.Error: slog.LevelError,
}

func (s slogSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	for i, arg := range args {
		switch value := arg.(type) {
		case hclog.Format:
			args[i] = fmt.Sprintf(value[0].(string), value[1:]...)
		case fmt.Stringer:
			args[i] = value.String()
		}
	}
	s.log.Log(context.Background(), slogLevels[level], message, args...)
}

package consensus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/coalesce"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// retryPause follows a failed step of one of the leader's loops.
const retryPause = 250 * time.Millisecond

// Term is one spell of this server as the leader. Nothing that lives for a term is
// replicated: the next leader works it out again from the state.
type Term struct {
	*Node
	Number uint64
	Since  time.Time
	// Ctx ends when the server is deposed.
	Ctx context.Context

	epoch         uint64
	stepped       structs.Duration
	confirmations coalesce.Group[structs.None]
}

// Current reports whether the term has not ended.
func (t *Term) Current() bool {
	state := t.FSM.State()
	return t.Ctx.Err() == nil && t.raft.State() == raft.Leader && t.raft.CurrentTerm() == t.Number && state.Epoch() == t.epoch && state.Stepped() == t.stepped
}

// followLeadership runs lead for each term that this server wins. Raft may
// report two wins in a row, so every report ends the term before. So does a restore or a step
// of the clock, and so does a disk that cannot be written, at which Raft itself would only wait.
func (n *Node) followLeadership(ctx context.Context, lead func(*Term)) {
	var running sync.WaitGroup
	for isLeader := false; ctx.Err() == nil; {
		leading, depose := context.WithCancel(ctx)
		outdated, done := n.FSM.Watch(fsm.Takeovers)
		disk := n.storage.Condition()
		if isLeader && disk.Err == nil {
			running.Go(func() {
				if t := (&Term{Node: n, Number: n.raft.CurrentTerm(), Since: time.Now(), Ctx: leading}); t.Retry("take over", t.takeOver) {
					running.Go(t.stepClock)
					lead(t)
				}
			})
		}
		select {
		case isLeader = <-n.raft.LeaderCh():
		case <-outdated:
		case <-disk.Over:
		case <-ctx.Done():
		}
		done()
		depose()
		running.Wait()
	}
}

// takeOver applies all that earlier leaders committed, and makes sure that the cluster is on record.
func (t *Term) takeOver() error {
	if err := await(t.Ctx, t.raft.Barrier(enqueueTimeout)); err != nil {
		return err
	}
	t.stepped = t.FSM.State().Stepped()
	t.clock.lead(readClocks(), t.stepped)
	if t.FSM.State().Cluster() == nil {
		if _, err := Decide(t.Ctx, t, fsm.Establish, &structs.Cluster{ID: uuid.NewString(), Format: structs.Format1}); err != nil {
			return err
		}
	}
	t.epoch = t.FSM.State().Epoch()
	return nil
}

// Ready notes that the leader has all in place to answer calls.
func (t *Term) Ready() {
	t.caughtUp.Store(true)
	termsLed.Inc()
	t.Log.Info("leading the cluster", "term", t.Number)
}

// Failed reports whether a loop's step failed. If so it logs why, and pauses.
func (t *Term) Failed(step string, err error) bool {
	if err != nil && rpc.Sleep(t.Ctx, retryPause) {
		t.Log.Warn("the leader could not "+step, "error", err)
	}
	return err != nil
}

// Retry repeats a step until it succeeds, and reports false if the term ends first.
func (t *Term) Retry(step string, try func() error) bool {
	for t.Failed(step, try()) {
		if t.Ctx.Err() != nil {
			return false
		}
	}
	return true
}

// RemovePeer takes a server out of Raft.
func (t *Term) RemovePeer(ctx context.Context, id string) error {
	return await(ctx, t.raft.RemoveServer(raft.ServerID(id), 0, enqueueTimeout))
}

// TransferTo hands the leadership to a voter.
func (t *Term) TransferTo(ctx context.Context, peer structs.Peer) error {
	return await(ctx, t.raft.LeadershipTransferToServer(raft.ServerID(peer.ID), raft.ServerAddress(peer.Address)))
}

// enqueueTimeout is how long a write may wait for Raft to take it.
const enqueueTimeout = 2 * time.Second

// Decide commits a decision of the leader's own, which holds only in its term.
func Decide[In, Out any](ctx context.Context, t *Term, command *fsm.Command[In, Out], in *In) (Out, error) {
	return Propose(ctx, t.Node, command, fsm.Header{Term: t.Number, Epoch: t.epoch, Stepped: t.stepped}, in)
}

// Propose is the one place where an entry enters the log.
func Propose[In, Out any](ctx context.Context, n *Node, command *fsm.Command[In, Out], header fsm.Header, in *In) (out Out, _ error) {
	state, began := n.FSM.State(), time.Now()
	if header.Term == 0 {
		header.Stepped = state.Stepped()
	}
	header.Time = n.clock.now(readClocks(), header.Stepped)
	entry, err := command.Encode(state, header, in)
	if err != nil {
		return out, err
	}
	future, err := n.apply(entry, sheddable(command, header))
	if err != nil {
		return out, err
	}
	switch err := await(ctx, future); {
	case err == nil:
		commitSeconds.Observe(time.Since(began).Seconds())
		return command.Result(future.Response())
	case ctx.Err() != nil:
		return out, ctx.Err()
	case errors.Is(err, raft.ErrEnqueueTimeout):
		writesShed.Inc()
		return out, errOverloaded
	default:
		redirect := n.Redirect()
		redirect.Uncertain = !errors.Is(err, raft.ErrNotLeader) && !errors.Is(err, raft.ErrLeadershipTransferInProgress)
		return out, redirect
	}
}

const (
	// removalTimeout is how long a leaving server stays to help commit its own removal.
	removalTimeout = 5 * time.Second
	removalPause   = 20 * time.Millisecond
)

// StepDown hands the leadership to another voter, if this server has it and there is one.
func (n *Node) StepDown(ctx context.Context) {
	if n.raft.State() != raft.Leader || !n.HasOtherVoters() {
		return
	}
	if err := await(ctx, n.raft.LeadershipTransfer()); err != nil {
		n.Log.Warn("could not hand over the leadership; the others will hold an election", "error", err)
	}
}

// AwaitRemoval waits for the leader to take this server, which has left gossip, out of Raft.
func (n *Node) AwaitRemoval(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	for n.HasOtherVoters() && slices.ContainsFunc(n.peers(), n.isSelf) {
		if !rpc.Sleep(ctx, removalPause) {
			n.Log.Warn("no leader has removed this server from Raft; run `muster force-leave` once there is one")
			return
		}
	}
}

func (n *Node) isSelf(peer raft.Server) bool { return string(peer.ID) == n.cfg.NodeID }

// HasOtherVoters reports whether this server shares its cluster with another voter.
func (n *Node) HasOtherVoters() bool {
	return slices.ContainsFunc(n.peers(), func(peer raft.Server) bool { return peer.Suffrage == raft.Voter && !n.isSelf(peer) })
}

// Raft queues without bound. These keep the queue short enough to drain before its callers give up.
const (
	maxWritesInFlight = 8192
	maxBytesInFlight  = 64 << 20
)

var writesShed = promauto.NewCounter(prometheus.CounterOpts{Name: "muster_raft_writes_shed_total", Help: "Writes refused because too many were in flight."})

// neverShed holds the commands that keep running work true, and the steps of a restore. Their senders pace themselves.
var neverShed = map[any]bool{
	fsm.ApplyReport: true, fsm.SyncNode: true,
	fsm.StartContainer: true, fsm.StopContainer: true, fsm.FinishMaster: true,
	fsm.Upload: true, fsm.Restore: true,
}

// sheddable reports whether a write may be refused for load. The leader's own have no Call.
func sheddable[In, Out any](command *fsm.Command[In, Out], header fsm.Header) bool {
	return header.Call != nil && !neverShed[command]
}

// inFlight counts the sheddable writes that Raft has yet to settle.
type inFlight struct{ writes, bytes *semaphore.Weighted }

func newInFlight() inFlight {
	return inFlight{semaphore.NewWeighted(maxWritesInFlight), semaphore.NewWeighted(maxBytesInFlight)}
}

// apply hands an entry to Raft unless it is shed. The caller must await the future.
func (n *Node) apply(entry []byte, sheddable bool) (raft.ApplyFuture, error) {
	if !sheddable {
		return n.raft.Apply(entry, enqueueTimeout), nil
	}
	size := int64(len(entry))
	if !n.inFlight.take(size) {
		writesShed.Inc()
		return nil, errOverloaded
	}
	return &countedFuture{n.raft.Apply(entry, enqueueTimeout), n.inFlight, size}, nil
}

var errOverloaded = structs.Errorf(structs.Overloaded, "the leader has more writes than it can store; nothing was written, so try again later")

func (f inFlight) take(size int64) bool {
	if !f.writes.TryAcquire(1) {
		return false
	}
	if !f.bytes.TryAcquire(size) {
		f.writes.Release(1)
		return false
	}
	return true
}

// countedFuture keeps a write's room until Raft has settled it, even if its caller has gone.
type countedFuture struct {
	raft.ApplyFuture
	inFlight
	size int64
}

// Error may be called only once.
func (f *countedFuture) Error() error {
	defer f.writes.Release(1)
	defer f.bytes.Release(f.size)
	return f.ApplyFuture.Error()
}

package consensus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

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
					running.Go(t.restWhenIdle)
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
	if err := t.proposer.flush(t.Ctx); err != nil {
		return err
	}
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

//go:build slow

package consensus

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs/wire"
)

func awaitCommitTimeout(t *testing.T, n *Node, want time.Duration) {
	t.Helper()
	eventually(t, func() error {
		if got := n.settings.load().CommitTimeout; got != want {
			return fmt.Errorf("the commit timeout is %s, want %s", got, want)
		}
		return nil
	})
}

func TestALeaderRestsUntilAWriteOrAFailure(t *testing.T) {
	nodes, leader := startThousands(t, new(sync.RWMutex)) // whose long lease keeps a slow machine from causing an election
	followers := slices.DeleteFunc(nodes, func(n *Node) bool { return n == leader })
	awaitCommitTimeout(t, leader, restingCommitTimeout)

	leader.settings.change(func(c *raft.Config) { c.HeartbeatTimeout = time.Hour }) // Raft sends none itself
	for range 3 {
		for _, n := range followers {
			last := n.transport.lastBeat.Load()
			eventually(t, func() error {
				if n.transport.lastBeat.Load() == last {
					return errors.New("a follower has had no heartbeat")
				}
				return nil
			})
		}
	}

	var atWrite raft.Config
	apply := leader.proposer.apply
	leader.proposer.apply = func(entry []byte, timeout time.Duration) raft.ApplyFuture {
		defer func() { atWrite = leader.settings.load() }()
		return apply(entry, timeout)
	}
	_, err := Propose(t.Context(), leader, fsm.ApplyKV, fsm.Header{}, &wire.KVOp{Verb: wire.KVSet, Key: "k"})
	if testutil.Must(t, err); atWrite.CommitTimeout != commitTimeout || atWrite.HeartbeatTimeout != ElectionTimeout {
		t.Errorf("a write was sent with a commit timeout of %s and a heartbeat timeout of %s", atWrite.CommitTimeout, atWrite.HeartbeatTimeout)
	}
	awaitCommitTimeout(t, leader, restingCommitTimeout)

	testutil.Must(t, followers[0].raft.Shutdown().Error())
	awaitCommitTimeout(t, leader, commitTimeout)
}

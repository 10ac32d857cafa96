package consensus

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/rpc"
)

// Raft has two random timers for each follower, one for heartbeats and one to pass on the commit index. To wake for
// them is most of what an idle cluster costs. So a leader at rest lengthens both, and sends all its heartbeats together.
const (
	// restingBeat is the gap between heartbeats at rest. Raft's own, of 40 to 80 ms, leave a busy leader more time to be late.
	restingBeat = ElectionTimeout / 4
	// restAfter is for how many such gaps nothing must happen. By then each follower has the commit index.
	restAfter = 10
	// restingTimeout has Raft send a heartbeat itself soon after one is due, since those of a rest pass through its
	// main goroutine, which may wait for the disk. A leader's least gap is a tenth of HeartbeatTimeout.
	restingTimeout = 11 * restingBeat

	// Followers learn that the last write is committed after one to two of these.
	commitTimeout        = 50 * time.Millisecond
	restingCommitTimeout = time.Second
)

type rest struct {
	mu sync.Mutex
	// quiet counts the gaps since something happened.
	quiet int
	// on is set under mu.
	on atomic.Bool
}

// apply ends a rest first, since Raft sets its timers as soon as it has sent the entry.
func (n *Node) apply(entry []byte, timeout time.Duration) raft.ApplyFuture {
	n.endRest()
	return n.raft.Apply(entry, timeout)
}

func (n *Node) endRest() {
	n.rest.mu.Lock()
	defer n.rest.mu.Unlock()
	if n.rest.quiet = 0; n.rest.on.Swap(false) {
		n.settings.change(n.setTimers)
	}
}

// countQuiet reports whether the leader rests.
func (n *Node) countQuiet() bool {
	n.rest.mu.Lock()
	defer n.rest.mu.Unlock()
	if n.rest.quiet++; n.rest.quiet >= restAfter && !n.rest.on.Swap(true) {
		n.settings.change(n.setTimers)
	}
	return n.rest.on.Load()
}

// restWhenIdle rests while the log stands still and every follower answers.
func (t *Term) restWhenIdle() {
	failures, stop := t.observe(func(o *raft.Observation) bool {
		_, failed := o.Data.(raft.FailedHeartbeatObservation)
		return failed
	})
	defer stop()
	defer t.endRest()
	for last, pause := uint64(0), restingBeat; rpc.Sleep(t.Ctx, pause); {
		index := t.raft.LastIndex()
		switch pause = restingBeat; {
		case !t.HasOtherVoters(): // VerifyLeader would send nothing
			pause *= restAfter
			t.endRest()
		case len(failures) > 0:
			<-failures
			t.endRest()
		case index != last || index != t.raft.CommitIndex():
			last = index
			t.endRest()
		case t.countQuiet():
			t.raft.VerifyLeader() // only for the heartbeats that it causes
		}
	}
}

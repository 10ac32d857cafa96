package consensus

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus/store"
	"github.com/muster-cluster/muster/structs"
)

// storage is where Raft keeps its log, its votes and its snapshots.
type storage struct{ *store.Store }

func openStorage(dir string) (*storage, error) {
	if dir == "" {
		return &storage{store.InMemory()}, nil
	}
	opened, err := store.Open(dir)
	return &storage{opened}, err
}

// trouble says why the log cannot be written, or is nil.
func (s *storage) trouble() error { return s.Condition().Err }

// logStorage tells the operator when the disk stops and starts to work.
func (n *Node) logStorage(ctx context.Context) {
	for condition := n.storage.Condition(); ; {
		select {
		case <-condition.Over:
		case <-ctx.Done():
			return
		}
		if condition = n.storage.Condition(); condition.Err == nil {
			n.Log.Info("the disk works again, so this server returns to Raft")
		} else if n.storage.Failure() == nil {
			n.Log.Error("this server stays out of Raft until it can write", "error", condition.Err)
		}
	}
}

// NotLeading answers a call that needs the leader. If this is the only server, waiting for another is no use.
func (n *Node) NotLeading() error {
	if n.storage.trouble() != nil && !n.HasOtherVoters() {
		return structs.Errorf(structs.Unavailable,
			"No cluster leader: the disk of the only server is full or has stalled; see its log. A write that was under way may yet take effect")
	}
	return n.Redirect()
}

// storageConn is a connection of Raft's that breaks while the log cannot be written.
// Raft sends heartbeats whatever its disk does, so the others would never elect a leader that works.
type storageConn struct {
	net.Conn
	storage *storage
}

func (c storageConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if trouble := c.storage.trouble(); trouble != nil {
		return 0, trouble
	}
	return n, err
}

func (c storageConn) Write(p []byte) (int, error) {
	if trouble := c.storage.trouble(); trouble != nil {
		return 0, trouble
	}
	return c.Conn.Write(p)
}

const (
	// maxLogBytes is what bounds a busy log, whose entries are batches. It takes a few seconds to replay.
	maxLogBytes = 128 << 20
	// Room is reserved at most every reserveEvery, and without a write every reserveIdle.
	reserveEvery = 100 * time.Millisecond
	reserveIdle  = 2 * time.Second
)

// Compaction says when the log is replaced by a snapshot.
type Compaction struct {
	// Every Interval, a snapshot is taken if Threshold entries have been written
	// since the last, or the log holds more than MaxBytes. A Threshold of 0 follows the size of the state.
	Interval  time.Duration
	Threshold uint64
	MaxBytes  int64
	// TrailingLogs is how many entries stay, so that a follower that was sent a
	// snapshot under load still finds the entries that follow it.
	TrailingLogs uint64
}

// DefaultCompaction suits a busy cluster.
var DefaultCompaction = Compaction{Interval: 30 * time.Second, MaxBytes: maxLogBytes, TrailingLogs: 65536}

// A snapshot costs as much as the state is large, so a larger state takes fewer, and a write's share stays the same.
const (
	leastThreshold  = 16384
	recordsPerEntry = 3
)

// ThresholdFor returns how many entries make a snapshot due, for a state of that many records.
func (c Compaction) ThresholdFor(records int) uint64 {
	return cmp.Or(c.Threshold, uint64(max(leastThreshold, records/recordsPerEntry)))
}

// boundLog compacts a log of large entries, or one that is running out of disk. Raft only counts the entries, up to a threshold that is set here.
func (n *Node) boundLog(ctx context.Context) {
	var (
		compacted uint64
		measured  time.Time
	)
	for rpc.Sleep(ctx, min(reserveEvery, n.cfg.Interval)) {
		select {
		case <-n.storage.Appended:
		case <-time.After(min(reserveIdle, n.cfg.Interval)):
		case <-ctx.Done():
			return
		}
		cramped := n.storage.Reserve()
		if !cramped && time.Since(measured) < n.cfg.Interval {
			continue
		}
		measured = time.Now()
		n.followStateSize()
		entries, bytes := n.storage.LogSize()
		if applied := n.raft.AppliedIndex(); (cramped || bytes > n.cfg.MaxBytes) && applied > compacted {
			if err := n.compactTo(ctx, entries/4); err == nil {
				compacted = applied
			} else if ctx.Err() == nil {
				n.Log.Warn("could not compact the log", "bytes", bytes, "error", err)
				rpc.Sleep(ctx, n.cfg.Interval)
			}
		}
	}
}

func (n *Node) followStateSize() {
	n.settings.change(func(c *raft.Config) { c.SnapshotThreshold = n.cfg.ThresholdFor(n.FSM.State().Records()) })
}

func (n *Node) compactTo(ctx context.Context, entries uint64) error {
	n.settings.change(func(c *raft.Config) { c.TrailingLogs = min(entries, n.cfg.TrailingLogs) })
	defer n.settings.change(func(c *raft.Config) { c.TrailingLogs = n.cfg.TrailingLogs })
	return await(ctx, n.raft.Snapshot())
}

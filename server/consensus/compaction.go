package consensus

import (
	"context"
	"errors"
	"time"

	"github.com/muster-cluster/muster/rpc"
)

const (
	// maxLogBytes is about twenty times what the default number of ordinary entries takes.
	maxLogBytes  = 512 << 20
	reserveEvery = 100 * time.Millisecond
)

// Compaction says when the log is replaced by a snapshot.
type Compaction struct {
	// Every Interval, a snapshot is taken if Threshold entries have been written
	// since the last, or the log holds more than MaxBytes.
	Interval  time.Duration
	Threshold uint64
	MaxBytes  int64
	// TrailingLogs is how many entries stay, so that a follower that was sent a
	// snapshot under load still finds the entries that follow it.
	TrailingLogs uint64
}

// DefaultCompaction suits a busy cluster.
var DefaultCompaction = Compaction{Interval: 30 * time.Second, Threshold: 16384, MaxBytes: maxLogBytes, TrailingLogs: 65536}

// boundLog compacts a log of large entries, or one that is running out of disk. Raft only counts the entries.
func (n *Node) boundLog(ctx context.Context) {
	var (
		compacted uint64
		measured  time.Time
	)
	for rpc.Sleep(ctx, min(reserveEvery, n.cfg.Interval)) {
		cramped := n.storage.Reserve()
		if !cramped && time.Since(measured) < n.cfg.Interval {
			continue
		}
		measured = time.Now()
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

func (n *Node) compactTo(ctx context.Context, entries uint64) error {
	usual := n.raft.ReloadableConfig()
	short := usual
	short.TrailingLogs = min(entries, usual.TrailingLogs)
	if err := n.raft.ReloadConfig(short); err != nil {
		return err
	}
	return errors.Join(await(ctx, n.raft.Snapshot()), n.raft.ReloadConfig(usual))
}

package store

import (
	"slices"

	"github.com/hashicorp/raft"
)

// Raft's leader writes an entry before it sends it, so a commit waits for two disks in turn. Here the leader's write
// returns at once, and overlaps with the followers'. Raft then counts the leader too soon, which is safe because:
//
//   - it also needs a follower, whose answer the transport holds back until AwaitStored returns;
//   - a change of the voters is never overlapped, so the leader cannot become a quorum by itself meanwhile;
//   - the write keeps the log's lock, and a deposed leader must store a new term before it vouches for any entry.

// pendingAppend is a write that Raft takes for done. err is set before done is closed.
type pendingAppend struct {
	from uint64
	err  error
	done chan struct{}
}

// mayOverlap is called with writing held.
func (l *boltLog) mayOverlap(batch []*raft.Log) bool {
	needsFollower := l.needsFollower.Load()
	return needsFollower != nil && l.health.Condition().Err == nil && (*needsFollower)() &&
		!slices.ContainsFunc(batch, func(entry *raft.Log) bool { return entry.Type != raft.LogCommand })
}

// startAppend is called with writing held, and releases that once the entries are stored.
func (l *boltLog) startAppend(batch []*raft.Log) {
	p := &pendingAppend{from: batch[0].Index, done: make(chan struct{})}
	l.pending.Store(p)
	go func() {
		defer l.writing.Unlock()
		defer close(p.done)
		if err := l.append(batch); err != nil {
			p.err = l.health.Fail(err) // Raft can no longer be told
		} else {
			l.pending.Store(nil)
		}
	}()
}

func (l *boltLog) awaitStored(index uint64) error {
	p := l.pending.Load()
	if p == nil || index < p.from {
		return nil
	}
	<-p.done
	return p.err
}

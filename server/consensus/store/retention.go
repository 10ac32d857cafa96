package store

import (
	"io"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// A retention ends when its follower has taken nothing for retainIdle, and after
	// retainLimit in any case, so that no follower fills the leader's disk.
	retainIdle  = 30 * time.Second
	retainLimit = 15 * time.Minute
)

// retentions keep the entries after a snapshot while a follower takes that snapshot and
// catches up. Under load they would be gone by then, and it would need the next one, and so on.
type retentions struct {
	mu         sync.Mutex
	byFollower map[raft.ServerID]*retention
}

type retention struct {
	index uint64
	since time.Time
	// heard is when the follower last took something, or zero while it takes the snapshot.
	heard time.Time
}

func newRetentions() *retentions { return &retentions{byFollower: map[raft.ServerID]*retention{}} }

// lowest returns the first index that must stay in the log.
func (hs *retentions) lowest() uint64 {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	maps.DeleteFunc(hs.byFollower, func(_ raft.ServerID, h *retention) bool {
		return time.Since(h.since) > retainLimit || !h.heard.IsZero() && time.Since(h.heard) > retainIdle
	})
	lowest := uint64(math.MaxUint64)
	for _, h := range hs.byFollower {
		lowest = min(lowest, h.index)
	}
	return lowest
}

func (hs *retentions) begin(id raft.ServerID, index uint64) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.byFollower[id] = &retention{index: index, since: time.Now()}
}

// renew ends the follower's retention, if it has one, or notes its progress.
func (hs *retentions) renew(id raft.ServerID, stillNeeded bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h := hs.byFollower[id]; h != nil && stillNeeded {
		h.heard = time.Now()
	} else {
		delete(hs.byFollower, id)
	}
}

func (hs *retentions) sent(id raft.ServerID, req *raft.AppendEntriesRequest) {
	if isHeartbeat := req.LeaderCommitIndex == 0; !isHeartbeat {
		hs.renew(id, req.PrevLogEntry < req.LeaderCommitIndex)
	}
}

// Transport returns a transport that tells the store which entries followers still need.
func (s *Store) Transport(t *raft.NetworkTransport) raft.Transport {
	return retainingTransport{t, s.retentions}
}

type retainingTransport struct {
	*raft.NetworkTransport
	retentions *retentions
}

func (t retainingTransport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, state io.Reader) error {
	t.retentions.begin(id, req.LastLogIndex)
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, state)
	t.retentions.renew(id, err == nil && resp.Success)
	return err
}

func (t retainingTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	err := t.NetworkTransport.AppendEntries(id, target, req, resp)
	if err == nil && resp.Success {
		t.retentions.sent(id, req)
	}
	return err
}

func (t retainingTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	pipeline, err := t.NetworkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	return retainingPipeline{pipeline, id, t.retentions}, nil
}

type retainingPipeline struct {
	raft.AppendPipeline
	follower   raft.ServerID
	retentions *retentions
}

func (p retainingPipeline) AppendEntries(req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	future, err := p.AppendPipeline.AppendEntries(req, resp)
	if err == nil {
		p.retentions.sent(p.follower, req)
	}
	return future, err
}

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
	// A hold ends when its follower has taken nothing for holdIdle, and after
	// holdLimit in any case, so that no follower fills the leader's disk.
	holdIdle  = 30 * time.Second
	holdLimit = 15 * time.Minute
)

// holds keep the entries after a snapshot while a follower takes that snapshot and
// catches up. Under load they would be gone by then, and it would need the next one, and so on.
type holds struct {
	mu         sync.Mutex
	byFollower map[raft.ServerID]*hold
}

type hold struct {
	index uint64
	since time.Time
	// heard is when the follower last took something, or zero while it takes the snapshot.
	heard time.Time
}

func newHolds() *holds { return &holds{byFollower: map[raft.ServerID]*hold{}} }

// lowest returns the first index that must stay in the log.
func (hs *holds) lowest() uint64 {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	maps.DeleteFunc(hs.byFollower, func(_ raft.ServerID, h *hold) bool {
		return time.Since(h.since) > holdLimit || !h.heard.IsZero() && time.Since(h.heard) > holdIdle
	})
	lowest := uint64(math.MaxUint64)
	for _, h := range hs.byFollower {
		lowest = min(lowest, h.index)
	}
	return lowest
}

func (hs *holds) begin(id raft.ServerID, index uint64) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.byFollower[id] = &hold{index: index, since: time.Now()}
}

// renew ends the follower's hold, if it has one, or notes its progress.
func (hs *holds) renew(id raft.ServerID, stillNeeded bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if h := hs.byFollower[id]; h != nil && stillNeeded {
		h.heard = time.Now()
	} else {
		delete(hs.byFollower, id)
	}
}

func (hs *holds) sent(id raft.ServerID, req *raft.AppendEntriesRequest) {
	if isHeartbeat := req.LeaderCommitIndex == 0; !isHeartbeat {
		hs.renew(id, req.PrevLogEntry < req.LeaderCommitIndex)
	}
}

// Transport returns a transport that tells the store which entries followers still need.
func (s *Store) Transport(t *raft.NetworkTransport) raft.Transport {
	return holdingTransport{t, s.holds}
}

type holdingTransport struct {
	*raft.NetworkTransport
	holds *holds
}

func (t holdingTransport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, state io.Reader) error {
	t.holds.begin(id, req.LastLogIndex)
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, state)
	t.holds.renew(id, err == nil && resp.Success)
	return err
}

func (t holdingTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	err := t.NetworkTransport.AppendEntries(id, target, req, resp)
	if err == nil && resp.Success {
		t.holds.sent(id, req)
	}
	return err
}

func (t holdingTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	pipeline, err := t.NetworkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	return holdingPipeline{pipeline, id, t.holds}, nil
}

type holdingPipeline struct {
	raft.AppendPipeline
	follower raft.ServerID
	holds    *holds
}

func (p holdingPipeline) AppendEntries(req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	future, err := p.AppendPipeline.AppendEntries(req, resp)
	if err == nil {
		p.holds.sent(p.follower, req)
	}
	return future, err
}

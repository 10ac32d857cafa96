package local

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

const (
	// watchPause gathers changes in the catalog, and keeps a fight with another writer slow.
	watchPause = 100 * time.Millisecond
	retryPause = 500 * time.Millisecond
	// usualSyncTime is how long a caller waits before it asks whether there is a leader at all.
	usualSyncTime = 50 * time.Millisecond
	// longestSyncWait bounds a caller's wait, and lostSyncWait its question while the servers are out of reach.
	longestSyncWait = 5 * time.Second
	lostSyncWait    = 500 * time.Millisecond
)

// errNotListed is usual for a moment after the agent has joined.
var errNotListed = errors.New("the leader has not yet listed this node")

// listing is the node's entries in the catalog, as last read.
type listing struct {
	view.NodeServices
	rpc.Meta
}

// Sync is anti-entropy: until ctx ends, it compares the catalog with this agent whenever either changes.
func (s *State) Sync(ctx context.Context) error {
	var (
		listed   listing
		lastFail string
	)
	for ctx.Err() == nil {
		s.mu.Lock()
		changes, changed := s.changes.value, s.changes.next()
		s.mu.Unlock()

		timeout, err := s.syncOnce(ctx, &listed)
		reached := err == nil || errors.Is(err, errNotListed)
		s.mu.Lock()
		if s.inTouch = reached; err == nil {
			s.synced.set(changes)
		}
		s.mu.Unlock()
		if reached {
			lastFail = ""
		} else if ctx.Err() == nil && err.Error() != lastFail {
			lastFail = err.Error()
			s.Logger.Warn("cannot bring the catalog in step with this agent's services; trying again", "error", err)
		}

		untilClosed(ctx, changed, func(ctx context.Context) {
			if !reached || s.read(ctx, &listed, timeout) != nil {
				rpc.Sleep(ctx, retryPause)
			} else if err == nil {
				rpc.Sleep(ctx, watchPause)
			}
		})
	}
	return nil
}

// untilClosed calls f with a context that also ends when done is closed.
func untilClosed(ctx context.Context, done <-chan struct{}, f func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		select {
		case <-done:
			cancel()
		case <-ctx.Done():
		}
	})
	f(ctx)
}

// read brings listed up to date, after waiting up to wait for it to change.
func (s *State) read(ctx context.Context, listed *listing, wait time.Duration) error {
	opts := rpc.Options{Have: listed.Index, Epoch: listed.Epoch, Rights: listed.Rights}
	if wait > 0 {
		opts.After, opts.Wait = listed.Index, wait
	}
	entries, meta, err := rpc.AgentEntries.Call(ctx, s.Client, &structs.Named{Name: s.Node.Node}, opts)
	if err == nil && !meta.Unchanged {
		*listed = listing{entries, meta}
	}
	return err
}

// syncOnce writes what differs, and returns how long the next comparison can wait if nothing changes.
func (s *State) syncOnce(ctx context.Context, listed *listing) (time.Duration, error) {
	if err := s.read(ctx, listed, 0); err != nil {
		return 0, err
	}
	if listed.Node == nil || listed.Node.ID != s.Node.ID {
		return rpc.DefaultWait, errNotListed
	}
	d := s.compare(listed.NodeServices)
	for _, write := range d.writes {
		if _, err := rpc.SyncNode.Call(ctx, s.Client, write); err != nil {
			return 0, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, instance := range d.newlyTagged {
		instance.newTags = false
	}
	return d.timeout, nil
}

// AwaitSync returns once the catalog has all changes so far, or it is clear that it will not have them soon.
func (s *State) AwaitSync(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, longestSyncWait)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()
	asking.Go(func() {
		if rpc.Sleep(ctx, usualSyncTime) && !s.hasLeader(ctx) {
			cancel()
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	for wanted := s.changes.value; s.synced.value < wanted && ctx.Err() == nil; {
		moved := s.synced.next()
		s.mu.Unlock()
		select {
		case <-moved:
		case <-ctx.Done():
		}
		s.mu.Lock()
	}
}

func (s *State) hasLeader(ctx context.Context) bool {
	s.mu.Lock()
	timeout := lostSyncWait
	if s.inTouch {
		timeout = longestSyncWait
	}
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(rpc.WithCredential(ctx, rpc.Credential{Loopback: true}), timeout)
	defer cancel()
	status, err := rpc.ServerStatus.Call(ctx, s.Client, &structs.None{})
	return err == nil && status.Leader != ""
}

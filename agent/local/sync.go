package local

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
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

const (
	// outputDelay spaces the writes of a check whose status stays the same, since many services put the time in their answer.
	outputDelay = 5 * time.Minute
	// A service goes in one write with its checks, or it would seem healthy without them.
	// So a write ends before a service once it has usualWriteBytes, and elsewhere only when it must.
	usualWriteBytes = fsm.MaxCommandBytes / 8
	maxWriteBytes   = fsm.MaxCommandBytes / 2
)

// difference is what the catalog lacks of this agent.
type difference struct {
	node   structs.Node
	writes []*wire.NodeSync
	// size is that of the last write.
	size int
	// newlyTagged are the services whose own tags the catalog has after the writes.
	newlyTagged []*service
	// timeout is the time until a check's output may be due.
	timeout time.Duration
}

// room returns the write to which so many bytes are to be added.
func (d *difference) room(size, limit int) *wire.NodeSync {
	if len(d.writes) == 0 || d.size > limit {
		d.writes, d.size = append(d.writes, &wire.NodeSync{Node: d.node}), 0
	}
	d.size += size
	return d.writes[len(d.writes)-1]
}

// compare also takes from the catalog the little that is the catalog's to say.
func (s *State) compare(listed view.NodeServices) *difference {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &difference{node: s.Node, timeout: outputDelay}
	d.node.Meta = s.meta
	if !maps.Equal(listed.Node.Meta, d.node.Meta) || !maps.Equal(listed.Node.TaggedAddresses, d.node.TaggedAddresses) {
		d.room(0, maxWriteBytes)
	}
	services, checks := map[string]*structs.NodeService{}, map[string]*structs.HealthCheck{}
	for _, service := range listed.Services {
		services[service.ID] = service
	}
	for _, check := range listed.Checks {
		if checks[check.CheckID] = check; s.checks[check.CheckID] != nil && s.checks[check.CheckID].unproven {
			s.setResult(s.checks[check.CheckID], check.Status, check.Output)
		}
	}
	byService := s.checksByService()
	for _, id := range append([]string{""}, slices.Sorted(maps.Keys(s.services))...) {
		if id != "" {
			s.compareService(d, s.services[id], services[id])
		}
		for _, c := range byService[id] {
			s.compareCheck(d, c, checks[c.ID])
		}
	}
	for _, service := range listed.Services {
		if s.services[service.ID] == nil {
			write := d.room(len(service.ID), maxWriteBytes)
			write.DropServices = append(write.DropServices, service.ID)
		}
	}
	for _, check := range listed.Checks {
		if s.checks[check.CheckID] == nil {
			write := d.room(len(check.CheckID), maxWriteBytes)
			write.DropChecks = append(write.DropChecks, check.CheckID)
		}
	}
	return d
}

func (s *State) compareService(d *difference, own *service, listed *structs.NodeService) {
	if own.newTags {
		d.newlyTagged = append(d.newlyTagged, own)
	} else if listed != nil && own.record.EnableTagOverride && !slices.Equal(own.record.Tags, listed.Tags) {
		own.record = new(*own.record)
		own.record.Tags = listed.Tags
		s.noteChange()
	}
	record := new(*own.record)
	if listed != nil {
		record.Node, record.RaftIndex = listed.Node, listed.RaftIndex
	}
	if size, same := sameStored(record, listed); !same {
		write := d.room(size, usualWriteBytes)
		write.Services = append(write.Services, record)
	}
}

func (s *State) compareCheck(d *difference, own *check, listed *structs.HealthCheck) {
	record, untilDue := s.recordOf(own), time.Until(own.outputDue)
	record.ServiceName, record.ServiceTags = "", nil // the catalog keeps these itself
	if untilDue > 0 {
		d.timeout = min(d.timeout, untilDue)
	}
	if listed != nil {
		listed = new(*listed)
		listed.Node, listed.ServiceName, listed.ServiceTags, listed.RaftIndex = record.Node, "", nil, structs.RaftIndex{}
		listed.RecordedAt = 0
		if untilDue > 0 && listed.Output != "" {
			listed.Output = record.Output
		}
	}
	if size, same := sameStored(record, listed); !same {
		write := d.room(size, maxWriteBytes)
		write.Checks, own.outputDue = append(write.Checks, record), time.Now().Add(outputDelay)
	}
}

// sameStored compares two records as the log has them, where an empty list is no list. It also returns the size of the first.
func sameStored[T any](own, listed *T) (int, bool) {
	a, errA := structs.Stored.Marshal(own)
	b, errB := structs.Stored.Marshal(listed)
	return len(a), errA == nil && errB == nil && bytes.Equal(a, b)
}

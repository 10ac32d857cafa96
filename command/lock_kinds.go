package command

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// A renewal that succeeds shows that the session lived when it was sent. Nobody else
// gets the lock until leaseTerm after that, so all times count from the sending.
const (
	leaseTerm  = 15 * time.Second
	renewEvery = time.Second
	// stopAfter leaves room for an election, and killAfter for clocks that differ between servers.
	stopAfter = 8 * time.Second
	killAfter = 13 * time.Second
)

// lease is a session that is kept alive, and what this process can know of it.
type lease struct {
	session string
	// valid ends when the holder must begin to stop, and over is closed when it must have.
	valid context.Context
	lose  context.CancelCauseFunc
	over  chan struct{}
	close func()
	// killAt is when over is to be closed.
	killAt atomic.Pointer[time.Time]
}

func openLease(ctx context.Context, client *api.Client, spec api.SessionSpec) (*lease, error) {
	sent := time.Now()
	session, err := client.CreateSession(ctx, spec)
	if err != nil {
		return nil, err
	}
	l := &lease{session: session, over: make(chan struct{})}
	l.valid, l.lose = context.WithCancelCause(context.Background())
	l.killAt.Store(new(sent.Add(killAfter)))
	stop := time.AfterFunc(stopAfter-time.Since(sent), func() { l.lose(fmt.Errorf("the session could not be renewed for %s", stopAfter)) })
	kill := time.AfterFunc(killAfter-time.Since(sent), func() { close(l.over) })

	var renewing sync.WaitGroup
	renewing.Go(func() {
		for rpc.Sleep(l.valid, renewEvery) {
			sent := time.Now()
			switch err := client.RenewSession(l.valid, session); {
			case err == nil && stop.Stop() && kill.Stop():
				l.killAt.Store(new(sent.Add(killAfter)))
				stop.Reset(stopAfter - time.Since(sent))
				kill.Reset(killAfter - time.Since(sent))
			case api.CodeOf(err) == api.NotFound:
				l.lose(errors.New("the session has ended"))
			}
		}
	})
	l.close = func() {
		l.lose(nil)
		renewing.Wait()
		stop.Stop()
		kill.Stop()
	}
	return l, nil
}

// mutexFlags mark a key as a lock, for Consul's clients too.
const mutexFlags = 3304740253564472344

// mutex is the lock of one key.
type mutex struct {
	in  *invocation
	key string
}

// session ends as soon as its node fails. The lock delay then covers the lease.
func (mutex) session() api.SessionSpec {
	return api.SessionSpec{TTL: leaseTerm, LockDelay: leaseTerm, NodeChecks: []string{structs.SerfCheckID}}
}

func (m mutex) acquire(ctx context.Context, session string) error {
	var q api.Query
	for held := false; !held; {
		err := m.in.follower().Persist(ctx, func() error {
			entry, index, err := m.in.client.Key(ctx, m.key, q)
			switch q = (api.Query{Index: index}); {
			case err != nil:
				return err
			case entry != nil && entry.Flags != mutexFlags:
				return notOurs(m.key, "a lock")
			case entry == nil || entry.Session == "" || entry.Session == session:
				q.Wait = lockRetry
				held, err = m.in.client.PutKey(ctx, api.Entry{Key: m.key, Flags: mutexFlags}, api.Precondition{Acquire: session})
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func notOurs(key, what string) error {
	return fmt.Errorf("key %s is in use, but not as %s; give the same -n as its other users, pick another prefix, or delete the key", key, what)
}

func (mutex) holds(entry *api.Entry, session string) bool {
	return entry != nil && entry.Session == session
}

// release also deletes the key, unless another has taken it.
func (m mutex) release(ctx context.Context, session string) error {
	released, err := m.in.client.PutKey(ctx, api.Entry{Key: m.key, Flags: mutexFlags}, api.Precondition{Release: session})
	if !released {
		return err
	}
	entry, _, err := m.in.client.Key(ctx, m.key, api.Query{})
	if entry != nil && entry.Session == "" {
		_, err = m.in.client.DeleteKey(ctx, m.key, &entry.ModifyIndex)
	}
	return err
}

// semaphoreFlags mark the keys of a semaphore, for Consul's clients too.
const semaphoreFlags = 16210313421097356768

// semaphore follows Consul's recipe. Each contender locks a key named for its
// session, and adds itself to the list in lockKeyName by check-and-set.
type semaphore struct {
	in     *invocation
	prefix string
	limit  int
}

type slots struct {
	Limit   int
	Holders map[string]bool
}

// session has no checks: no lock delay guards a slot, so only the TTL may end it.
func (semaphore) session() api.SessionSpec { return api.SessionSpec{TTL: leaseTerm, DeleteKeys: true} }

func (s semaphore) acquire(ctx context.Context, session string) error {
	err := s.in.follower().Persist(ctx, func() error {
		_, err := s.in.client.PutKey(ctx, api.Entry{Key: s.prefix + session, Flags: semaphoreFlags}, api.Precondition{Acquire: session})
		return err
	})
	var q api.Query
	for held := false; !held && err == nil; {
		err = s.in.follower().Persist(ctx, func() error {
			tree, index, err := s.in.client.Tree(ctx, s.prefix, q)
			if q.Index = 0; err == nil {
				held, err = s.take(ctx, tree, session)
			}
			if err == nil {
				q.Index = index
			}
			return err
		})
	}
	return err
}

// take claims a slot, if there is one once the holders whose sessions have ended are dropped.
func (s semaphore) take(ctx context.Context, tree []api.Entry, session string) (bool, error) {
	entry, list := api.Entry{Key: s.prefix + lockKeyName}, slots{Limit: s.limit, Holders: map[string]bool{}}
	if at := slices.IndexFunc(tree, func(e api.Entry) bool { return e.Key == entry.Key }); at >= 0 {
		if entry = tree[at]; entry.Flags != semaphoreFlags || json.Unmarshal(entry.Value, &list) != nil || list.Holders == nil {
			return false, notOurs(entry.Key, "a semaphore")
		}
	}
	maps.DeleteFunc(list.Holders, func(holder string, _ bool) bool {
		return !slices.ContainsFunc(tree, func(e api.Entry) bool { return e.Session == holder })
	})
	if list.Limit != s.limit {
		return false, fmt.Errorf("the semaphore at %s has -n %d, not %d; give the same, or delete that key", entry.Key, list.Limit, s.limit)
	}
	if list.Holders[session] = true; len(list.Holders) > s.limit {
		return false, nil
	}
	return s.store(ctx, entry, list)
}

func (s semaphore) store(ctx context.Context, read api.Entry, list slots) (bool, error) {
	value, err := json.Marshal(list)
	if err != nil {
		return false, err
	}
	return s.in.client.PutKey(ctx, api.Entry{Key: read.Key, Flags: semaphoreFlags, Value: value}, api.Precondition{Index: &read.ModifyIndex})
}

// slotsIn returns no holders for what is not a semaphore's list.
func slotsIn(entry *api.Entry) (list slots) {
	if entry == nil || json.Unmarshal(entry.Value, &list) != nil {
		return slots{}
	}
	return list
}

func (semaphore) holds(entry *api.Entry, session string) bool { return slotsIn(entry).Holders[session] }

// release leaves the contender's own key to go with its session. The last holder deletes the list.
func (s semaphore) release(ctx context.Context, session string) error {
	for done := false; !done; {
		entry, _, err := s.in.client.Key(ctx, s.prefix+lockKeyName, api.Query{})
		list := slotsIn(entry)
		if !list.Holders[session] {
			return err
		}
		if delete(list.Holders, session); len(list.Holders) == 0 {
			done, err = s.in.client.DeleteKey(ctx, entry.Key, &entry.ModifyIndex)
		} else {
			done, err = s.store(ctx, *entry, list)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

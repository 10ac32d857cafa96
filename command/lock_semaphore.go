package command

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/api"
)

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
	err := s.in.persist(ctx, func() error {
		_, err := s.in.client.PutKey(ctx, api.Entry{Key: s.prefix + session, Flags: semaphoreFlags}, api.Precondition{Acquire: session})
		return err
	})
	var q api.Query
	for held := false; !held && err == nil; {
		err = s.in.persist(ctx, func() error {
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

package command

import (
	"context"
	"fmt"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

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
		err := m.in.persist(ctx, func() error {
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

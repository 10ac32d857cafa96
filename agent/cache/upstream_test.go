package cache

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/rpc"
)

// upstream stands for the servers of one query. It runs on synctest's clock.
type upstream struct {
	key string

	mu      sync.Mutex
	value   string
	meta    rpc.Meta
	err     error
	latency time.Duration
	changed chan struct{}
	counts  counts
}

// counts has the calls that did not block, the bodies sent, and the blocking calls now open.
type counts struct{ reads, bodies, watching int }

func newUpstream(key, value string) *upstream {
	return &upstream{key: key, value: value, meta: rpc.Meta{Epoch: 1, Index: 10}, changed: make(chan struct{})}
}

func (u *upstream) change(edit func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	edit()
	close(u.changed)
	u.changed = make(chan struct{})
}

func (u *upstream) set(epoch, index uint64, value string) {
	u.change(func() { u.meta, u.value = rpc.Meta{Epoch: epoch, Index: index}, value })
}

// behave has each later call take so long after it has read the state, and end with err.
func (u *upstream) behave(latency time.Duration, err error) {
	u.change(func() { u.latency, u.err = latency, err })
}

func (u *upstream) query() Query[string] { return Query[string]{Key: u.key, Fetch: u.fetch} }

func (u *upstream) fetch(ctx context.Context, opts rpc.Options) (string, rpc.Meta, error) {
	u.mu.Lock()
	if opts.Wait == 0 {
		u.counts.reads++
	}
	for opts.Wait > 0 && u.err == nil && u.meta.Epoch == opts.Epoch && u.meta.Index <= opts.After && ctx.Err() == nil {
		changed := u.changed
		u.counts.watching++
		u.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		u.mu.Lock()
		u.counts.watching--
	}
	value, meta, err, latency := "", u.meta, u.err, u.latency
	if meta.Unchanged = meta.Epoch == opts.Epoch && meta.Index == opts.Have; !meta.Unchanged {
		value = u.value
		u.counts.bodies++
	}
	u.mu.Unlock()
	if time.Sleep(latency); ctx.Err() != nil {
		err = ctx.Err()
	}
	return value, meta, err
}

// count returns the counts once all else has come to rest.
func (u *upstream) count() counts {
	synctest.Wait()
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.counts
}

type outcome struct {
	value string
	err   error
}

func outcomeOf(reply *Reply[string], err error) outcome {
	if err != nil {
		return outcome{err: err}
	}
	return outcome{value: reply.Value}
}

// begin starts a read, and returns once it has ended or is waiting.
func begin(ctx context.Context, c *Cache[string], u *upstream, opts rpc.Options) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- outcomeOf(c.Get(ctx, u.query(), opts)) }()
	synctest.Wait()
	return done
}

func get(t *testing.T, c *Cache[string], u *upstream) outcome {
	return <-begin(t.Context(), c, u, rpc.Options{})
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// scenario runs a test with a roomy cache, and a query whose value is "red" at index 10.
func scenario(t *testing.T, test func(*testing.T, *Cache[string], *upstream)) {
	synctest.Test(t, func(t *testing.T) { test(t, newCache(1<<20), newUpstream("colour", "red")) })
}

func newCache(limit int) *Cache[string] { return New(limit, func(s string) int { return len(s) }) }

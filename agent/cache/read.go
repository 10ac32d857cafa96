package cache

import (
	"cmp"
	"context"
	"time"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// revalidationTimeout is a little over the time for which a call waits for a leader.
// A caller that arrives during one round would otherwise sit through two.
const revalidationTimeout = 8 * time.Second

// Get answers a read, as a call with the same Consistency, After and Wait would.
func (c *Cache[V]) Get(ctx context.Context, q Query[V], opts rpc.Options) (*Reply[V], error) {
	e := c.acquire(keyOf(ctx, q.Key, opts.Consistency))
	defer c.release(e)
	reply, err := c.revalidate(ctx, e, q, revalidationTimeout)
	if err != nil || reply.Index > opts.After {
		return reply, err
	}
	newer, err := c.await(ctx, e, q, reply.Epoch, opts)
	if newer != nil || err != nil {
		return newer, err
	}
	return c.revalidate(ctx, e, q, revalidationTimeout)
}

// GetOrHeld is Get without blocking, for callers that prefer an old answer to none.
// Once the servers have been silent for timeout, it returns their last word at once:
// the held reply, or a denial that came after it.
func (c *Cache[V]) GetOrHeld(ctx context.Context, q Query[V], consistency rpc.Consistency, timeout time.Duration) (*Reply[V], error) {
	e := c.acquire(keyOf(ctx, q.Key, consistency))
	defer c.release(e)
	c.mu.Lock()
	held := e.reply
	if held == nil || held.hollow {
		held, timeout = nil, revalidationTimeout
	} else if !e.unansweredSince.IsZero() {
		timeout -= time.Since(e.unansweredSince)
	}
	c.mu.Unlock()
	reply, err := c.revalidate(ctx, e, q, timeout)
	if held == nil || structs.CodeOf(err) != structs.Unavailable {
		return reply, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.denial != nil {
		return nil, e.denial
	}
	return held, nil
}

func (c *Cache[V]) revalidate(ctx context.Context, e *entry[V], q Query[V], timeout time.Duration) (*Reply[V], error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := e.revalidations.Do(bounded, func() (*Reply[V], error) { return c.round(context.WithoutCancel(ctx), e, q) })
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		err = cmp.Or(e.failure, structs.Errorf(structs.Unavailable, "No cluster leader: no server has answered; see `muster members`, and `muster operator recover` if most are lost for good"))
	}
	return reply, err
}

func (c *Cache[V]) round(ctx context.Context, e *entry[V], q Query[V]) (*Reply[V], error) {
	c.mu.Lock()
	if e.unansweredSince.IsZero() {
		e.unansweredSince = time.Now()
	}
	c.mu.Unlock()
	reply, err := c.fetch(ctx, e, q, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.failure = err; structs.CodeOf(err) != structs.Unavailable {
		e.failure, e.unansweredSince = nil, time.Time{}
	}
	return reply, err
}

// watch is the one blocking call that stands upstream for all of an entry's
// waiters. It ends with the last of them. The cache's lock guards it.
type watch struct {
	waiters int
	cancel  context.CancelFunc
	// changed is closed and replaced when the entry has a newer reply, or err is set.
	changed chan struct{}
	err     error
}

func (w *watch) wake() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// await returns a reply that is past opts.After or of another epoch, or nil if the caller is to ask again.
func (c *Cache[V]) await(ctx context.Context, e *entry[V], q Query[V], epoch uint64, opts rpc.Options) (*Reply[V], error) {
	if !c.blocked.TryAcquire(1) {
		return nil, structs.Errorf(structs.Overloaded, "%d reads are blocked on this agent, which is its limit; try again later, or use another agent", connlimit.Watches())
	}
	defer c.blocked.Release(1)
	timeout := time.NewTimer(cmp.Or(opts.Wait, rpc.DefaultWait))
	defer timeout.Stop()
	blockedCallers.Inc()
	defer blockedCallers.Dec()
	w := c.join(ctx, e, q)
	defer c.leave(e, w)
	for {
		c.mu.Lock()
		reply, changed, err := e.reply, w.changed, w.err
		c.mu.Unlock()
		switch {
		case (reply.Index > opts.After || reply.Epoch != epoch) && reply.hollow:
			return nil, nil
		case reply.Index > opts.After || reply.Epoch != epoch:
			return reply, nil
		case err != nil:
			return nil, err
		}
		select {
		case <-changed:
		case <-timeout.C:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *Cache[V]) join(ctx context.Context, e *entry[V], q Query[V]) *watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.watch == nil {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		e.watch = &watch{cancel: cancel, changed: make(chan struct{})}
		go c.follow(ctx, e, q, e.watch)
	}
	e.watch.waiters++
	return e.watch
}

func (c *Cache[V]) leave(e *entry[V], w *watch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w.waiters--; w.waiters == 0 {
		e.end(w, context.Canceled)
	}
}

func (c *Cache[V]) follow(ctx context.Context, e *entry[V], q Query[V], w *watch) {
	upstreamWatches.Inc()
	defer upstreamWatches.Dec()
	var err error
	for err == nil {
		_, err = c.fetch(ctx, e, q, rpc.MaxWait)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	e.end(w, err)
}

func (e *entry[V]) end(w *watch, err error) {
	if e.watch == w {
		e.watch, w.err = nil, err
		w.cancel()
		w.wake()
	}
}

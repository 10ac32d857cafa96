package cache

import (
	"cmp"
	"context"
	"time"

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

// Package cache lets all callers of one read share one upstream call and one
// encoded reply, without making any of them staler.
//
// Each caller first has the held reply revalidated, in a round that begins after
// it arrived. A caller that must block then waits on the entry's one watch.
package cache

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"github.com/muster-cluster/muster/internal/coalesce"
	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// entryOverhead is roughly what an entry takes besides its key and value.
const entryOverhead = 512

// Cache holds replies in the form V in which one front end sends them.
type Cache[V any] struct {
	limit int
	size  func(V) int
	// blocked bounds the callers that wait for a change.
	blocked *semaphore.Weighted

	// room is nil for a cache whose replies are small.
	room *Room

	mu      sync.Mutex
	entries map[key]*entry[V]
	// watched counts the bytes of the values that entries keep while they wait for a change. It is at most limit.
	watched int
	// idle lists the entries that nobody is using, most recent first.
	// Invariant: idleBytes is the sum of their sizes, and at most limit.
	idle      list.List
	idleBytes int
}

// New returns a cache that keeps up to limit bytes of replies that are not in use.
func New[V any](limit int, size func(V) int) *Cache[V] {
	return &Cache[V]{limit: limit, size: size, blocked: semaphore.NewWeighted(int64(connlimit.Watches())), entries: map[key]*entry[V]{}}
}

// Within has each read that is not small wait for room before its result is fetched.
func (c *Cache[V]) Within(room *Room) *Cache[V] {
	c.room = room
	return c
}

// Reply is a shared value, which must not be changed, and its index.
type Reply[V any] struct {
	Value V
	rpc.Meta
	// At is when a server last confirmed it.
	At time.Time
	// hollow is set if the value has been let go, and only its index is known.
	hollow bool
}

// Query is one distinct read. Queries with equal keys must give equal values.
type Query[V any] struct {
	Key string
	// Fetch reads from the servers. Its value is ignored if Meta.Unchanged or Meta.Withheld is set.
	Fetch func(context.Context, rpc.Options) (V, rpc.Meta, error)
}

// NewQuery returns the query that calls a method and encodes its result.
func NewQuery[Q, R, V any](key string, client *rpc.Client, method rpc.Read[Q, R], q *Q, encode func(R) (V, error)) Query[V] {
	return Query[V]{Key: key, Fetch: func(ctx context.Context, opts rpc.Options) (value V, _ rpc.Meta, _ error) {
		result, meta, err := method.Call(ctx, client, q, opts)
		if err == nil && !meta.Unchanged && meta.Withheld == 0 {
			value, err = encode(result)
		}
		return value, meta, err
	}}
}

type key struct {
	query       string
	consistency rpc.Consistency
	// Callers share a reply only if they have the same rights.
	token    string
	loopback bool
}

func keyOf(ctx context.Context, query string, consistency rpc.Consistency) key {
	credential := rpc.CredentialOf(ctx)
	return key{query, consistency, credential.Token, credential.Loopback}
}

type entry[V any] struct {
	key           key
	revalidations coalesce.Group[*Reply[V]]

	// The cache's lock guards the rest.
	reply *Reply[V]
	watch *watch
	// failure is why the last revalidation failed, and unansweredSince is when the
	// first began that has had no answer. Both are cleared by an answer.
	failure         error
	unansweredSince time.Time
	// denial is set from when the servers deny the caller until they next give it a reply.
	denial error
	users  int
	// place and size are set while the entry is idle.
	place *list.Element
	size  int
}

func (c *Cache[V]) acquire(k key) *entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[k]
	if e == nil {
		e = &entry[V]{key: k}
		c.entries[k] = e
	} else if e.users == 0 {
		c.unlist(e)
	}
	e.users++
	return e
}

func (c *Cache[V]) release(e *entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.users--; e.users > 0 {
		return
	}
	if e.size = entryOverhead + len(e.key.query) + len(e.key.token); e.reply != nil && !e.reply.hollow {
		e.size += c.size(e.reply.Value)
	}
	if e.reply == nil || e.reply.hollow || e.size > c.largestKept() {
		delete(c.entries, e.key)
		return
	}
	e.place, c.idleBytes = c.idle.PushFront(e), c.idleBytes+e.size
	for c.idleBytes > c.limit {
		oldest := c.idle.Back().Value.(*entry[V])
		c.unlist(oldest)
		delete(c.entries, oldest.key)
	}
}

// largestKept leaves out a reply that would displace most others, or be held beside the next of its size while that is made.
func (c *Cache[V]) largestKept() int { return c.limit / 2 }

func (c *Cache[V]) unlist(e *entry[V]) {
	c.idle.Remove(e.place)
	c.idleBytes -= e.size
}

// fetch asks the servers for what is newer than the held reply, waiting up to
// wait for it, and returns the newest reply that there then is. Only after a wait can that be hollow.
func (c *Cache[V]) fetch(ctx context.Context, e *entry[V], q Query[V], wait time.Duration) (*Reply[V], error) {
	opts := rpc.Options{Consistency: e.key.consistency, Wait: wait}
	c.mu.Lock()
	if wait > 0 {
		defer c.keepWhileWaiting(e)()
	}
	held := e.reply
	c.mu.Unlock()
	if held != nil && (wait > 0 || !held.hollow) {
		opts.Epoch, opts.Have, opts.Rights = held.Epoch, held.Index, held.Rights
		if wait > 0 {
			opts.After = held.Index
		}
	}
	value, meta, err := c.fetchWithinRoom(ctx, q, opts)
	if err == nil || structs.CodeOf(err) == structs.Denied {
		c.mu.Lock()
		e.denial = err
		c.mu.Unlock()
	}
	if err != nil {
		return nil, err
	}
	fresh := &Reply[V]{Value: value, Meta: meta, At: time.Now()}
	if meta.Unchanged {
		fresh.Value, fresh.Filtered, fresh.hollow = held.Value, held.Filtered, held.hollow
	}
	if newest := c.store(e, fresh); !newest.hollow || wait > 0 {
		return newest, nil
	}
	return fresh, nil
}

func (c *Cache[V]) fetchWithinRoom(ctx context.Context, q Query[V], opts rpc.Options) (value V, meta rpc.Meta, err error) {
	if c.room != nil {
		opts.MostBytes = SmallReply
	}
	if value, meta, err = q.Fetch(ctx, opts); err != nil || meta.Withheld == 0 {
		return value, meta, err
	}
	release, err := c.room.reserve(ctx, meta.Withheld)
	if err != nil {
		return value, meta, err
	}
	defer release()
	return q.Fetch(ctx, rpc.Options{Consistency: opts.Consistency})
}

// keepWhileWaiting is called with the lock held. It counts an entry's value until done, or lets it go if there are
// too many: it is needed only if the wait ends without a change, and can then be fetched again.
func (c *Cache[V]) keepWhileWaiting(e *entry[V]) (done func()) {
	bytes := 0
	if !e.reply.hollow {
		bytes = c.size(e.reply.Value)
	}
	if c.room != nil && (c.watched+bytes > c.limit || bytes > c.largestKept()) {
		bytes, e.reply = 0, &Reply[V]{Meta: e.reply.Meta, At: e.reply.At, hollow: true}
	}
	c.watched += bytes
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.watched -= bytes
	}
}

// store never replaces a reply by an older one, as a lagging server would send.
func (c *Cache[V]) store(e *entry[V], fresh *Reply[V]) *Reply[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := e.reply
	if before != nil && before.Epoch == fresh.Epoch && before.Index > fresh.Index {
		return before
	}
	switch {
	case e.watch == nil:
	case before.Epoch != fresh.Epoch || before.Index != fresh.Index:
		e.watch.wake()
	case before.hollow: // the watch has let the value go, and nothing would count it
		return fresh
	}
	e.reply = fresh
	return fresh
}

var (
	blockedCallers  = promauto.NewGauge(prometheus.GaugeOpts{Name: "muster_watch_callers", Help: "Reads that are blocked on this agent."})
	upstreamWatches = promauto.NewGauge(prometheus.GaugeOpts{Name: "muster_watch_upstream", Help: "Watches that this agent keeps on the servers for them."})
)

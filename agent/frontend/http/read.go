package httpapi

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/rpc"
)

// cachedTimeout is how long the servers may be silent before ?cached is answered without them.
const cachedTimeout = 500 * time.Millisecond

// read answers a blocking query with the JSON of its result in the given shape.
func read[Q, R, V any](c *call, method rpc.Read[Q, R], q *Q, shape func(R) V) error {
	pretty := c.has("pretty")
	return readAs(c, method, q, func(result R) (*reply, error) { return jsonReply(shape(result), pretty) })
}

// readList answers with the views of a list's items that pass the request's filter. If
// nodeOf is set, ?near sorts them.
func readList[Q, T, V any](c *call, method rpc.Read[Q, []T], q *Q, view func(T) V, nodeOf func(V) string) error {
	keep, pretty, near := filterOf[V](c), c.has("pretty"), c.near()
	return readAs(c, method, q, func(items []T) (*reply, error) {
		views, err := keep.Select(each(items, view))
		if err != nil {
			return nil, err
		}
		if near != "" && nodeOf != nil {
			gossip.SortByDistance(c.Pool, near, views, nodeOf)
		}
		return listReply(views, pretty)
	})
}

// readAs answers a blocking query. Requests with the same path and parameters share
// what encode returns, so it must depend on nothing else.
func readAs[Q, R any](c *call, method rpc.Read[Q, R], q *Q, encode func(R) (*reply, error)) error {
	opts, maxStale := c.readOptions(), c.duration("max_stale").Std()
	if c.err != nil {
		return c.err
	}
	ctx := c.ctx
	if opts.After > 0 {
		var done func()
		ctx, done = untilStopping(ctx)
		defer done()
	}
	query, get := cache.NewQuery(c.cacheKey(), c.Client, method, q, encode), c.replies.Get
	if c.on("cached") {
		get = c.getCached
	}
	shared, err := get(ctx, query, opts)
	if err == nil && maxStale > 0 && shared.LastContact > maxStale {
		shared, err = c.replies.Get(ctx, query, rpc.Options{})
	}
	if err != nil {
		return err
	}
	c.w.Header()["X-Consul-Index"] = []string{strconv.FormatUint(shared.Index, 10)}
	if c.showMeta(shared.Meta); shared.Value.failure != "" {
		c.w.Header().Set("X-Muster-Error", string(shared.Value.failure))
	}
	c.send(shared.Value)
	return nil
}

// readAfresh is readAs for an answer that can differ at the same index, and so is not shared.
func readAfresh[Q, R any](c *call, method rpc.Read[Q, R], q *Q, encode func(R, rpc.Meta) (*reply, error)) error {
	opts := c.readOptions()
	if c.err != nil {
		return c.err
	} else if opts.After == 0 {
		opts.Wait = 0
	}
	ctx, done := untilStopping(c.ctx)
	defer done()
	result, meta, err := method.Call(ctx, c.Client, q, opts)
	if err != nil {
		return err
	}
	r, err := encode(result, meta)
	if err == nil {
		c.w.Header().Set("X-Consul-Index", strconv.FormatUint(meta.Index, 10))
		c.showMeta(meta)
		c.send(r)
	}
	return err
}

func (c *call) showMeta(meta rpc.Meta) {
	header := c.w.Header()
	header["X-Consul-Knownleader"] = []string{strconv.FormatBool(meta.KnownLeader)}
	header["X-Consul-Lastcontact"] = []string{strconv.FormatInt(meta.LastContact.Milliseconds(), 10)}
	if meta.Filtered && rpc.CredentialOf(c.ctx).Token != "" {
		header["X-Consul-Results-Filtered-By-Acls"] = []string{"true"}
	}
}

// getCached answers with the held reply if the servers are silent. Otherwise it is as fresh as any read.
func (c *call) getCached(ctx context.Context, q cache.Query[*reply], opts rpc.Options) (shared *cache.Reply[*reply], err error) {
	var missed atomic.Bool
	noting := cache.Query[*reply]{Key: q.Key, Fetch: func(ctx context.Context, opts rpc.Options) (*reply, rpc.Meta, error) {
		missed.CompareAndSwap(false, opts.Have == 0)
		return q.Fetch(ctx, opts)
	}}
	if shared, err = c.replies.GetOrHeld(ctx, noting, opts.Consistency, cachedTimeout); err == nil && shared.Index <= opts.After {
		shared, err = c.replies.Get(ctx, q, opts)
	}
	switch header := c.w.Header(); {
	case err != nil:
	case missed.Load():
		header.Set("X-Cache", "MISS")
	default:
		header.Set("X-Cache", "HIT")
		header.Set("Age", strconv.Itoa(int(time.Since(shared.At).Seconds())))
	}
	return shared, err
}

func (c *call) readOptions() (opts rpc.Options) {
	if opts.Consistency = c.consistency(); c.query.Get("index") != "" {
		opts.After = c.number("index")
	}
	if opts.Wait = min(c.duration("wait").Std(), rpc.MaxWait); opts.Wait <= 0 {
		opts.Wait = rpc.DefaultWait
	}
	opts.Wait += rand.N(opts.Wait/16 + 1) // so that watchers that began together drift apart
	return opts
}

func (c *call) consistency() rpc.Consistency {
	switch stale, consistent := c.on("stale") || c.has("max_stale"), c.on("consistent"); {
	case stale && consistent:
		c.refuse("Cannot specify ?stale with ?consistent, conflicting semantics")
	case consistent && c.on("cached"):
		c.refuse("Cannot specify ?cached with ?consistent, conflicting semantics")
	case stale:
		return rpc.Stale
	case consistent:
		return rpc.Consistent
	}
	return rpc.Default
}

// showConsistency adds the header that catalog and health reads have.
func (c *call) showConsistency() {
	c.w.Header()["X-Consul-Effective-Consistency"] = []string{cmp.Or(string(c.consistency()), "leader")}
}

// deliveryParameters say when and for whom a result is read, and not what it is.
var deliveryParameters = []string{"index", "wait", "stale", "max_stale", "consistent", "cached", "dc", "token", "_"}

func (c *call) cacheKey() string {
	if len(c.query) == 0 {
		return c.r.URL.EscapedPath() + "?"
	}
	shaping := maps.Clone(c.query)
	for _, name := range deliveryParameters {
		delete(shaping, name)
	}
	if c.near() != "" { // distances change while the index does not
		shaping.Add("near", strconv.FormatInt(time.Now().Truncate(distancesLast).Unix(), 10))
	}
	return c.r.URL.EscapedPath() + "?" + shaping.Encode()
}

package httpapi

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"strconv"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
)

// read answers a blocking query with the JSON of its result in the given shape.
func read[Q, R, V any](c *call, method rpc.Read[Q, R], q *Q, shape func(R) V) error {
	pretty := c.has("pretty")
	return readAs(c, method, q, func(result R) (*reply, error) { return jsonReply(shape(result), pretty) })
}

// readAs answers a blocking query. Requests with the same path and parameters share
// what encode returns, so it must depend on nothing else.
func readAs[Q, R any](c *call, method rpc.Read[Q, R], q *Q, encode func(R) (*reply, error)) error {
	opts := c.readOptions()
	if c.err != nil {
		return c.err
	}
	ctx := c.ctx
	if opts.After > 0 {
		var done func()
		ctx, done = untilStopping(ctx)
		defer done()
	}
	shared, err := c.replies.Get(ctx, cache.NewQuery(c.cacheKey(), c.Client, method, q, encode), opts)
	if err != nil {
		return err
	}
	header := c.w.Header()
	header["X-Consul-Index"] = []string{strconv.FormatUint(shared.Index, 10)}
	header["X-Consul-Knownleader"] = []string{strconv.FormatBool(shared.KnownLeader)}
	header["X-Consul-Lastcontact"] = []string{strconv.FormatInt(shared.LastContact.Milliseconds(), 10)}
	if shared.Filtered && rpc.CredentialOf(ctx).Token != "" {
		header["X-Consul-Results-Filtered-By-Acls"] = []string{"true"}
	}
	shared.Value.send(c.w)
	return nil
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
	switch stale, consistent := c.has("stale"), c.has("consistent"); {
	case stale && consistent:
		c.refuse("Cannot specify ?stale with ?consistent, conflicting semantics")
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
var deliveryParameters = []string{"index", "wait", "stale", "consistent", "dc", "token"}

func (c *call) cacheKey() string {
	if len(c.query) == 0 {
		return c.r.URL.EscapedPath() + "?"
	}
	shaping := maps.Clone(c.query)
	for _, name := range deliveryParameters {
		delete(shaping, name)
	}
	return c.r.URL.EscapedPath() + "?" + shaping.Encode()
}

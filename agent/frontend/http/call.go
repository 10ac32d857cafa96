package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// call is one request. Its parameter methods return a zero value for bad input and
// keep the first such error in err, which read and write check before they act.
type call struct {
	*Server
	ctx   context.Context
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	err   error
	// isConsuls is set on a route that Consul has too.
	isConsuls bool
	// knownRights is set once rights has found them.
	knownRights *acl.Rights
	// charged is how much of the room for bodies it holds.
	charged int64
	// bodyRead is set once the whole body has arrived.
	bodyRead bool
	// answered is a failure that the handler has sent itself.
	answered error
}

func (s *Server) handler(route route) http.HandlerFunc {
	name, accepted, isConsuls := route.name(), route.accepted(), consulRoute.MatchString(route.pattern)
	return func(w http.ResponseWriter, r *http.Request) {
		query, err := parseQuery(r.URL.RawQuery)
		c := &call{Server: s, w: w, r: r, query: query, isConsuls: isConsuls, ctx: rpc.WithCredential(rpc.WithSource(r.Context(), r.RemoteAddr), s.credentialOf(r, query))}
		defer c.freeRoom()
		if err == nil && !isAbsent(route) {
			err = c.checkRequest(route, accepted)
		}
		if err == nil {
			err = route.right(c)
		}
		if err == nil {
			err = route.serve(c)
		}
		requests.WithLabelValues(name, string(structs.CodeOf(cmp.Or(err, c.answered)))).Inc()
		if err != nil {
			if r.Method == http.MethodGet && statusOf(err) == http.StatusInternalServerError {
				c.showMeta(rpc.Meta{}) // as in Consul, for clients that parse these before they look at the status
				w.Header().Set("X-Consul-Index", "1")
			}
			c.fail(err)
		}
	}
}

func (c *call) checkRequest(route route, accepted []string) error {
	if c.r.Method == http.MethodGet {
		c.refuseBody()
	}
	datacenter, peer := c.query.Get("dc"), c.query.Get("peer")
	if datacenter+peer != "" && slices.Contains(route.parameters(), "peer") {
		datacenter, peer = "", "" // its handler reads them
	}
	return cmp.Or(
		c.checkQuery(route, accepted), c.err,
		c.checkPlace(datacenter, structs.Tenancy{Namespace: c.query.Get("ns"), Partition: c.query.Get("partition"), PeerName: peer}),
		structs.Tenancy{Namespace: c.r.Header.Get("X-Consul-Namespace"), Partition: c.r.Header.Get("X-Consul-Partition")}.Validate(),
	)
}

func (c *call) checkPlace(datacenter string, tenancy structs.Tenancy) error {
	if !c.isOwnDatacenter(datacenter) {
		return structs.Errorf(structs.Unavailable, "No path to datacenter %q: this cluster is %q, and of a peer it reads only the exported services", datacenter, c.Agent.Datacenter)
	}
	return tenancy.Validate()
}

func (c *call) refuse(format string, args ...any) {
	c.err = cmp.Or(c.err, structs.Errorf(structs.Invalid, format, args...))
}

func (c *call) path(name string) string { return c.r.PathValue(name) }

// required returns a path parameter that must not be empty.
func (c *call) required(name string) string {
	value := c.path(name)
	if value == "" {
		c.refuse("Missing %s name", name)
	}
	return value
}

// has reports a switch that counts by its presence.
func (c *call) has(name string) bool { return c.query.Has(name) }

// isFalse reports a switch that is given a value which turns it off.
func (c *call) isFalse(name string) bool {
	if !c.has(name) {
		return false
	}
	on, err := strconv.ParseBool(c.query.Get(name))
	return err == nil && !on
}

// on reports a switch that counts by its presence, unless it is false.
func (c *call) on(name string) bool { return c.has(name) && !c.isFalse(name) }

// boolean reads a switch that may also be given a value.
func (c *call) boolean(name string) bool {
	text := c.query.Get(name)
	if text == "" {
		return c.has(name)
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		c.refuse("Invalid value for ?%s: %q is neither true nor false", name, text)
	}
	return on
}

func (c *call) number(name string) uint64 {
	if !c.has(name) {
		return 0
	}
	n, err := strconv.ParseUint(c.query.Get(name), 10, 64)
	if err != nil {
		c.refuse("Invalid %s: %q is not a whole number from 0 up", name, c.query.Get(name))
	}
	return n
}

func (c *call) duration(name string) structs.Duration {
	d, err := structs.ParseDuration(cmp.Or(c.query.Get(name), "0"))
	if err != nil {
		c.refuse("Invalid %s time: %v", name, err)
	}
	return d
}

func (c *call) nodeMeta() map[string]string {
	var meta map[string]string
	for _, pair := range c.query["node-meta"] {
		if meta == nil {
			meta = map[string]string{}
		}
		key, value, _ := strings.Cut(pair, ":")
		meta[key] = value
	}
	return meta
}

// blocking ends the pattern of a read that can wait for a change.
const blocking = "?index&wait&consistent"

var (
	// anywhere say who asks, where, and how the JSON is laid out.
	anywhere = []string{"token", "dc", "ns", "partition", "peer", "pretty"}
	// onReads allow an older answer, so a fresh one meets them too.
	onReads = []string{"stale", "max_stale", "cached"}
	// consulTuning is what Consul's clients may add to any call. It has no effect on a route that does not list it.
	consulTuning = []string{"index", "wait", "stale", "max_stale", "consistent", "cached", "near", "relay-factor", "merge-central-config", "_"}
	// repeatable have each of their values read.
	repeatable = []string{"tag", "name", "node-meta", "state", "states", "finalStatus", "user", "queue", "applicationTypes", "applicationTags", "deSelects"}

	consulRoute = regexp.MustCompile(`^\w+ /v1/(acl|agent|catalog|config|connect|exported-services|health|kv|peerings?|query|operator/(raft|autopilot)|session|snapshot|status|txn)\b`)
)

// parseQuery takes a semicolon as text.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(strings.ReplaceAll(raw, ";", "%3B"))
	if err != nil {
		return query, structs.Errorf(structs.Invalid, "the query cannot be read: %v; write a percent sign as %%25", err)
	}
	return query, nil
}

// accepted lists the parameters that a request to the route may have.
func (r route) accepted() []string {
	names := slices.Concat(r.parameters(), anywhere)
	if strings.HasPrefix(r.pattern, http.MethodGet) {
		names = append(names, onReads...)
	}
	if consulRoute.MatchString(r.pattern) {
		names = append(names, consulTuning...)
	}
	return names
}

// checkQuery refuses what no handler would read.
func (c *call) checkQuery(r route, accepted []string) error {
	if len(c.query) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		switch values := c.query[name]; {
		case name == "filter" && len(values) == 1 && values[0] == "": // it selects all
		case !slices.Contains(accepted, name):
			own := "it has none of its own"
			if names := r.parameters(); len(names) > 0 {
				own = "its own are " + strings.Join(names, ", ")
			}
			return structs.Errorf(structs.Invalid, "%s has no parameter %.64q; %s.%s", r.name(), name, own, structs.DidYouMean(name, accepted))
		case !slices.Contains(repeatable, name) && slices.ContainsFunc(values, func(v string) bool { return v != values[0] }):
			return structs.Errorf(structs.Invalid, "?%s is given %d times, with different values; give it once", name, len(values))
		}
	}
	return nil
}

// refuseBody is for a route that reads none. It lets by what clients send for want of one.
func (c *call) refuseBody() {
	if c.bodyRead || c.r.ContentLength == 0 {
		return
	}
	if body := strings.TrimSpace(string(c.body(smallBody))); !slices.Contains([]string{"", "{}", "null", `""`}, body) {
		c.refuse("%s %s takes no body; put its parameters in the URL", c.r.Method, c.r.URL.Path)
	}
}

// oneOf reads a parameter that has few values. It returns "" if there is none.
func (c *call) oneOf(name string, values ...string) string {
	value := c.query.Get(name)
	if value != "" && !slices.Contains(values, value) {
		c.refuse("Invalid value for ?%s: %.64q is not one of %q", name, value, values)
	}
	return value
}

package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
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
	// knownRights is set once rights has found them.
	knownRights *acl.Rights
	// charged is how much of the room for bodies it holds.
	charged int64
	// bodyRead is set once the whole body has arrived.
	bodyRead bool
}

func (s *Server) handler(route route) http.HandlerFunc {
	name, accepted := route.name(), route.accepted()
	return func(w http.ResponseWriter, r *http.Request) {
		query, err := parseQuery(r.URL.RawQuery)
		c := &call{Server: s, w: w, r: r, query: query, ctx: rpc.WithCredential(r.Context(), s.credentialOf(r, query))}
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
		requests.WithLabelValues(name, string(structs.CodeOf(err))).Inc()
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
	return cmp.Or(
		c.checkQuery(route, accepted), c.err,
		c.checkPlace(c.query.Get("dc"), structs.Tenancy{Namespace: c.query.Get("ns"), Partition: c.query.Get("partition"), PeerName: c.query.Get("peer")}),
		structs.Tenancy{Namespace: c.r.Header.Get("X-Consul-Namespace"), Partition: c.r.Header.Get("X-Consul-Partition")}.Validate(),
	)
}

func (c *call) checkPlace(datacenter string, tenancy structs.Tenancy) error {
	if datacenter != "" && structs.Fold(datacenter) != c.Agent.Datacenter {
		return structs.Errorf(structs.Unavailable, "No path to datacenter %q: muster serves only its own, %q", datacenter, c.Agent.Datacenter)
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

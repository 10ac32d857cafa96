package httpapi

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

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
	repeatable = []string{"tag", "node-meta", "state", "states", "finalStatus", "user", "queue", "applicationTypes", "applicationTags", "deSelects"}

	consulRoute = regexp.MustCompile(`^\w+ /v1/(acl|agent|catalog|health|kv|operator/(raft|autopilot)|session|snapshot|status|txn)\b`)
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

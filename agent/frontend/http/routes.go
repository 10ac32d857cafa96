package httpapi

import (
	"net/http"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// route is one method and path. A last parameter takes the rest of the path, since IDs may hold slashes.
type route struct {
	// pattern is one of http.ServeMux, and then the query parameters that serve reads, as in "?a&b". Others are refused.
	pattern string
	right   right
	serve   func(*call) error
}

var routes []route

// declare adds routes. Each file declares its own.
func declare(more ...route) []route { //nolint:unparam // a result lets a file call it in a declaration
	routes = append(routes, more...)
	return more
}

// Patterns lists every route, in the syntax of http.ServeMux.
func Patterns() []string {
	return slices.Sorted(slices.Values(each(routes, func(r route) string { return r.name() })))
}

// Parameters lists the query parameters that are a route's own.
func Parameters(pattern string) []string {
	return routes[slices.IndexFunc(routes, func(r route) bool { return r.name() == pattern })].parameters()
}

func (r route) name() string {
	name, _, _ := strings.Cut(r.pattern, "?")
	return name
}

func (r route) parameters() []string {
	return strings.FieldsFunc(r.pattern, func(c rune) bool { return c == '?' || c == '&' })[1:]
}

const noConfigEntries = "muster's mesh carries TCP, and has no Envoy, no gateways and no config entry but exported-services; see /v1/connect/intentions"

// absent says, for each part of Consul's API that muster lacks, why and what to use
// instead. A path covers all below it. website/consul.md lists the same.
var absent = []struct {
	reason string
	paths  []string
}{
	{"muster's prepared queries have no templates, so there is nothing to explain; read the query by its ID", []string{"query/{id}/explain"}},
	{"muster's CA has no settings; `muster mesh rotate` replaces its root", []string{"connect/ca/configuration"}},
	{noConfigEntries, []string{"config", "discovery-chain", "catalog/gateway-services", "health/ingress"}},
	{"muster's clusters peer, and do not federate; see /v1/peerings", []string{"imported-services", "operator/area", "coordinate/datacenters"}},
	{"muster has only the default namespace, partition and segment", []string{"namespace", "namespaces", "partition", "partitions", "operator/segment"}},
	{"muster has no user events; write a key, and watch that", []string{"event"}},
	{"muster keeps network coordinates on each agent, and does not publish them; ?near sorts by them", []string{"coordinate"}},
	{"muster's keys come from key files; see `muster keygen -help`", []string{"operator/keyring"}},
	{"muster has no auth methods; create tokens with `muster acl token create`", []string{
		"acl/login", "acl/logout", "acl/auth-method", "acl/auth-methods", "acl/binding-rule", "acl/binding-rules",
	}},
	{"an agent proves itself with its key, and needs no token", []string{"agent/token"}},
	{"an agent logs to its standard error", []string{"agent/monitor"}},
	{"these routes are for Consul's own UI and servers", []string{"internal"}},
}

var _ = declare(absentRoutes()...)

func absentRoutes() (routes []route) {
	for _, part := range absent {
		refuse := func(c *call) error {
			return refusal{structs.Errorf(structs.Invalid, "%s is not served: %s", strings.TrimSuffix(c.r.URL.Path, "/"), part.reason), http.StatusNotImplemented}
		}
		for _, path := range part.paths {
			// Nothing is told but what the manual says, so no right is needed.
			routes = append(routes, route{"/v1/" + path, byServers, refuse}, route{"/v1/" + path + "/", byServers, refuse})
		}
	}
	return routes
}

// isAbsent goes by these being the only routes for every method.
func isAbsent(r route) bool { return strings.HasPrefix(r.pattern, "/") }

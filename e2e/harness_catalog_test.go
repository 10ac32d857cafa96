package e2e

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// passing lists where a service's passing instances listen, in order.
func (a *agent) passing(service string) (addresses []string, _ error) {
	var entries []struct {
		Node    struct{ Address string }
		Service struct {
			Address string
			Port    int
		}
	}
	err := a.get("/v1/health/service/" + service + "?passing").decode(&entries)
	for _, e := range entries {
		addresses = append(addresses, net.JoinHostPort(cmp.Or(e.Service.Address, e.Node.Address), strconv.Itoa(e.Service.Port)))
	}
	slices.Sort(addresses)
	return addresses, err
}

// awaitPassing waits until a service has just so many passing instances, and returns where they listen.
func (a *agent) awaitPassing(service string, count int) (addresses []string) {
	a.t.Helper()
	eventually(a.t, fmt.Sprintf("%d passing instances of %s", count, service), func() (err error) {
		addresses, err = a.passing(service)
		return cmp.Or(err, equal(len(addresses), count))
	})
	return addresses
}

// registerInstance puts an instance into the catalog, on a node that has no agent.
func (a *agent) registerInstance(node, service string, port int) {
	a.t.Helper()
	const form = `{"Node": %q, "Address": "127.0.0.1", "Service": {"Service": %q, "Port": %d}}`
	must(a.t, a.put("/v1/catalog/register", fmt.Sprintf(form, node, service, port)).Err)
}

// holdsKey is a check that a key has a value. Each parameter, such as "stale", is added to the query.
func (a *agent) holdsKey(key, value string, parameters ...string) error {
	r := a.get("/v1/kv/" + key + "?" + strings.Join(append(parameters, "raw"), "&"))
	return cmp.Or(r.Err, equal(r.Body, value))
}

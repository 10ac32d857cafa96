package harness

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// Passing lists where a service's passing instances listen, in order.
func (a *Agent) Passing(service string) (addresses []string, _ error) {
	var entries []struct {
		Node    struct{ Address string }
		Service struct {
			Address string
			Port    int
		}
	}
	err := a.Get("/v1/health/service/" + service + "?passing").Decode(&entries)
	for _, e := range entries {
		addresses = append(addresses, net.JoinHostPort(cmp.Or(e.Service.Address, e.Node.Address), strconv.Itoa(e.Service.Port)))
	}
	slices.Sort(addresses)
	return addresses, err
}

// AwaitPassing waits until a service has just so many passing instances, and returns where they listen.
func (a *Agent) AwaitPassing(service string, count int) (addresses []string) {
	a.T.Helper()
	Eventually(a.T, fmt.Sprintf("%d passing instances of %s", count, service), func() (err error) {
		addresses, err = a.Passing(service)
		return cmp.Or(err, Equal(len(addresses), count))
	})
	return addresses
}

// RegisterInstance puts an instance into the catalog, on a node that has no agent.
func (a *Agent) RegisterInstance(node, service string, port int) {
	a.T.Helper()
	const form = `{"Node": %q, "Address": "127.0.0.1", "Service": {"Service": %q, "Port": %d}}`
	Must(a.T, a.Put("/v1/catalog/register", fmt.Sprintf(form, node, service, port)).Err)
}

// HoldsKey is a check that a key has a value. Each parameter, such as "stale", is added to the query.
func (a *Agent) HoldsKey(key, value string, parameters ...string) error {
	r := a.Get("/v1/kv/" + key + "?" + strings.Join(append(parameters, "raw"), "&"))
	return cmp.Or(r.Err, Equal(r.Body, value))
}

// BlockOn starts a read that waits for the result at path to change.
func BlockOn(t *testing.T, a *Agent, path string) <-chan Reply {
	t.Helper()
	return BlockFor(t, a, path, WaitLimit)
}

func BlockFor(t *testing.T, a *Agent, path string, wait time.Duration) <-chan Reply {
	t.Helper()
	now := a.Get(path)
	if now.Index() == 0 {
		t.Fatalf("%s has no index: %+v", path, now)
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	woken := make(chan Reply, 1)
	go func() { woken <- a.Get(fmt.Sprintf("%s%sindex=%d&wait=%s", path, separator, now.Index(), wait)) }()
	return woken
}

// Resolves is a check of the code with which DNS answers.
func (a *Agent) Resolves(name string, rcode int) error {
	answer, err := a.Dig("udp", name, dns.TypeA)
	if err != nil {
		return err
	}
	return Equal(name+" "+dns.RcodeToString[answer.Rcode], name+" "+dns.RcodeToString[rcode])
}

func AwaitMemberStatus(t *testing.T, asked, member *Agent, want api.MemberStatus) {
	t.Helper()
	Eventually(t, member.Name+" to be "+want.String(), func() error {
		var members []api.Member
		err := json.Unmarshal([]byte(asked.Muster("members", "-json")), &members)
		statuses := map[string]api.MemberStatus{}
		for _, m := range members {
			statuses[m.Name] = m.Status
		}
		return cmp.Or(err, Equal(statuses[member.Name], want))
	})
}

func AwaitCatalogNodes(t *testing.T, asked *Agent, agents ...*Agent) {
	t.Helper()
	type node struct{ Node, Address string }
	want := structs.Each(agents, func(a *Agent) node { return node{a.Name, a.Address} })
	slices.SortFunc(want, func(a, b node) int { return cmp.Compare(a.Node, b.Node) })
	Eventually(t, "the catalog's nodes", func() error {
		var nodes []node
		err := asked.Get("/v1/catalog/nodes").Decode(&nodes)
		return cmp.Or(err, Equal(nodes, want))
	})
}

// ListedNode is a node's entry in the catalog.
type ListedNode struct {
	Node     struct{ Meta map[string]string }
	Services map[string]struct{ Port, ModifyIndex int }
}

func (a *Agent) Listing() (listed ListedNode, err error) {
	err = a.Get("/v1/catalog/node/" + a.Name).Decode(&listed)
	return listed, err
}

// Lists is a check that the catalog has just these services on the agent's node.
func (a *Agent) Lists(ids ...string) error {
	listed, err := a.Listing()
	return cmp.Or(err, Equal(slices.Sorted(maps.Keys(listed.Services)), slices.Sorted(slices.Values(ids))))
}

// RegisterChecked puts an instance in the catalog, with one check.
func (a *Agent) RegisterChecked(node, service string, status structs.Health) {
	a.T.Helper()
	Must(a.T, a.Put("/v1/catalog/register", fmt.Sprintf(`{"Node": %q, "Address": "127.0.0.1", "Service": {"Service": %[2]q},
		"Check": {"Name": "%[2]s-up", "ServiceID": %[2]q, "Status": %[3]q, "Output": "it is so"}}`, node, service, status)).Err)
}

//go:build slow

package catalog

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// The holder's agent freezes, so it learns nothing: only its own clock can stop its child.
func TestLockThatIsCutOffStopsItsChildFirst(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	client := StartClient(t, servers, WithoutWork)
	var unrenewed struct{ ID string }
	created := time.Now()
	Must(t, servers[0].Put("/v1/session/create", `{"TTL": "10s"}`).Decode(&unrenewed))
	holder, pid := holdLock(t, client, "-timeout=1h", "job")
	var held []struct{ Session string }
	Must(t, servers[0].Get("/v1/kv/job/.lock").Decode(&held))

	client.Pause()
	Must(t, servers[0].Put("/v1/session/destroy/"+held[0].Session, "").Err) // the soonest that the servers could give up on it
	holdLock(t, servers[0], "job")
	Must(t, cmp.Or(Equal(ProcessRuns(pid), false), Contains(holder.Output(), "asked to stop")))

	Eventually(t, "the session with a TTL to expire", func() error { return Equal(servers[0].Get("/v1/session/info/"+unrenewed.ID).Body, "[]") })
	Must(t, Equal(time.Since(created) >= 20*time.Second, true))
	Must(t, Contains(holder.Wait().Stderr, "could not be renewed"))
}

func TestDNSIsAsFreshAsTheLastWrite(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3)
	leader := LeaderOf(t, servers...)
	followers := Except(servers, leader)
	leader.AwaitWorker()
	for i := range 6 {
		name := fmt.Sprint("web-", i)
		Must(t, followers[i%2].Resolves(name+".service.consul", dns.RcodeNameError))
		leader.Muster("apply", WriteWorkload(t, "fleet %q {\ncommand = %s\nport \"http\" {}\n}", name, IdleStandIn.HCL()))
		Must(t, followers[i%2].Resolves(name+".service.consul", dns.RcodeSuccess))

		Must(t, followers[i%2].Resolves("db.service.consul", dns.RcodeNameError))
		leader.RegisterInstance("box", "db", 1)
		Must(t, followers[i%2].Resolves("db.service.consul", dns.RcodeSuccess))
		Must(t, leader.Put("/v1/catalog/deregister", `{"Node": "box"}`).Err)
		Must(t, followers[i%2].Resolves("db.service.consul", dns.RcodeNameError))
	}

	// Without a leader, a server answers even for a name that nobody has asked it for.
	Eventually(t, "the follower's own copy", func() error { return Contains(followers[0].Get("/v1/catalog/services?stale").Body, "web-5") })
	leader.Kill()
	followers[1].Kill()
	Must(t, followers[0].Resolves("web-5.service.consul", dns.RcodeSuccess))
	Must(t, followers[0].Resolves("web-0.service.consul", dns.RcodeSuccess))
}

func TestCatalogWritesThatAnAgentWouldUndoAreRefused(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	server, client := servers[0], StartClient(t, servers, WithoutWork, WithName("box"), WithFlags("-node-meta", "rack:1"))
	Must(t, client.Put("/v1/agent/service/register", `{"Name": "db", "Port": 5, "EnableTagOverride": true, "Check": {"CheckID": "up", "TTL": "1h"}}`).Err)
	Must(t, client.Put("/v1/agent/service/register", `{"Name": "web"}`).Err)
	node := fmt.Sprintf(`{"Node": "box", "Address": %q`, client.Address)
	for request, want := range map[string]string{
		`catalog/register ` + node + `, "Service": {"Service": "new"}}`:                   "/v1/agent/service/register",
		`catalog/register ` + node + `, "Service": {"Service": "db", "Port": 6}}`:         "/v1/agent/service/register",
		`catalog/register ` + node + `, "Service": {"Service": "web", "Tags": ["a"]}}`:    "EnableTagOverride",
		`catalog/register ` + node + `, "Check": {"CheckID": "new"}}`:                     "/v1/agent/check/register",
		`catalog/register ` + node + `, "Check": {"CheckID": "up", "Status": "passing"}}`: "/v1/agent/check/update",
		`catalog/register ` + node + `, "NodeMeta": {"rack": "2"}}`:                       "node_meta",
		`catalog/register {"Node": "box", "Address": "127.0.0.1"}`:                        "its address",
		`catalog/deregister {"Node": "box", "ServiceID": "db"}`:                           "/v1/agent/service/deregister/db",
		`catalog/deregister {"Node": "box", "CheckID": "up"}`:                             "/v1/agent/check/deregister/up",
		`catalog/deregister {"Node": "box", "CheckID": "serfHealth"}`:                     "/v1/agent/leave",
		`catalog/deregister {"Node": "box"}`:                                              "/v1/agent/leave",
		`txn [{"Service": {"Verb": "delete", "Node": "box", "Service": {"ID": "db"}}}]`:   "/v1/agent/service/deregister/db",
		`txn [{"Check": {"Verb": "set", "Check": {"Node": "box", "CheckID": "new"}}}]`:    "/v1/agent/check/register",
	} {
		path, body, _ := strings.Cut(request, " ")
		if r := server.Put("/v1/"+path, body); r.Err == nil || Contains(r.Body, "has a live agent", want) != nil {
			t.Errorf("%s: got %d %s, want a refusal with %s", request, r.Status, r.Body, want)
		}
	}

	Must(t, server.Put("/v1/catalog/register", node+`, "Service": {"Service": "db", "Tags": ["primary"]}}`).Err)
	Must(t, Contains(server.Get("/v1/catalog/service/db").Body, `["primary"]`, `"ServicePort":5`, `"rack":"1"`))
	client.AwaitBody("/v1/agent/service/db", "primary")

	client.Kill()
	Eventually(t, "the agent to count as gone", func() error { return server.Put("/v1/catalog/deregister", `{"Node": "box"}`).Err })
	Must(t, Equal(server.Get("/v1/catalog/node/box").Body, "null"))

	Must(t, server.Put("/v1/catalog/register", node+`, "Service": {"Service": "stray"}}`).Err)
	client.Start()
	Eventually(t, "the returned agent to put its entries back", func() error {
		return cmp.Or(Contains(server.Get("/v1/catalog/service/db").Body, `"ServicePort":5`, `"rack":"1"`), Equal(server.Get("/v1/catalog/service/stray").Body, "[]"))
	})
}

//go:build slow

package catalog

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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
	Eventually(t, "the agent to take the tags", func() error { return Contains(client.Get("/v1/agent/service/db").Body, "primary") })

	client.Kill()
	Eventually(t, "the agent to count as gone", func() error { return server.Put("/v1/catalog/deregister", `{"Node": "box"}`).Err })
	Must(t, Equal(server.Get("/v1/catalog/node/box").Body, "null"))

	Must(t, server.Put("/v1/catalog/register", node+`, "Service": {"Service": "stray"}}`).Err)
	client.Start()
	Eventually(t, "the returned agent to put its entries back", func() error {
		return cmp.Or(Contains(server.Get("/v1/catalog/service/db").Body, `"ServicePort":5`, `"rack":"1"`), Equal(server.Get("/v1/catalog/service/stray").Body, "[]"))
	})
}

package catalog

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	httpapi "github.com/muster-cluster/muster/agent/frontend/http"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// filteredRoutes answer anybody, with the part of a list that the caller may see.
var filteredRoutes = regexp.MustCompile(`^GET /v1/(catalog/(nodes|node|node-services|services|service|connect)|health/\w+|query|` +
	`summary/(checks|refusals|cluster|nodes|services|instances)|session/(info|list|node)|agent/(members|services|checks))\b`)

// tokenRoutes answer any caller that has a token, with nothing that a policy guards.
var tokenRoutes = regexp.MustCompile(`^GET /v1/(status/\w+|catalog/datacenters|acl/token/self|agent/ready|(agent/)?connect/ca/roots)$`)

// wellFormed gives a body or a query to the routes that would refuse an empty one before they look at rights.
var wellFormed = map[string]struct{ query, body string }{
	"GET /v1/summary/instances":                                 {query: "?service=hidden"},
	"PUT /v1/acl/policy":                                        {body: `{"Name": "p"}`},
	"PUT /v1/acl/policy/{id}":                                   {body: `{"Name": "p"}`},
	"PUT /v1/acl/role":                                          {body: `{"Name": "r"}`},
	"PUT /v1/acl/role/{id}":                                     {body: `{"Name": "r"}`},
	"PUT /v1/agent/check/register":                              {body: `{"Name": "c", "TTL": "1m"}`},
	"PUT /v1/agent/check/update/{id...}":                        {body: `{"Status": "passing"}`},
	"PUT /v1/agent/maintenance":                                 {query: "?enable=true"},
	"PUT /v1/agent/service/maintenance/{id...}":                 {query: "?enable=true"},
	"PUT /v1/agent/service/register":                            {body: `{"Name": "s"}`},
	"PUT /v1/application/{name}/scale":                          {body: `{"Count": 0}`},
	"PUT /v1/applications":                                      {body: `{"Specs": [{"Kind": "job", "Name": "j", "Template": {"Command": ["true"]}}]}`},
	"PUT /v1/applications/plan":                                 {body: `{"Specs": [{"Kind": "job", "Name": "j", "Template": {"Command": ["true"]}}]}`},
	"PUT /v1/catalog/deregister":                                {body: `{"Node": "hidden"}`},
	"PUT /v1/catalog/register":                                  {body: `{"Node": "n", "Address": "127.0.0.1"}`},
	"PUT /v1/container/{id}/exec/{session}":                     {body: `{"Command": ["true"]}`},
	"PUT /v1/volume/{name}/{index}/{volume}/transfer/{session}": {body: `{"Transfer": {}}`},
	"POST /v1/connect/intentions":                               {body: `{"SourceName": "a", "DestinationName": "b", "Action": "deny"}`},
	"PUT /v1/connect/intentions/{id}":                           {body: `{"SourceName": "a", "DestinationName": "b", "Action": "deny"}`},
	"PUT /v1/connect/intentions/exact":                          {query: "?source=hidden&destination=hidden", body: `{"Action": "allow"}`},
	"GET /v1/connect/intentions/exact":                          {query: "?source=hidden&destination=hidden"},
	"DELETE /v1/connect/intentions/exact":                       {query: "?source=a&destination=b"},
	"GET /v1/connect/intentions/check":                          {query: "?source=hidden&destination=hidden"},
	"GET /v1/connect/intentions/match":                          {query: "?by=source&name=hidden"},
	"POST /v1/agent/connect/authorize":                          {body: `{"Target": "hidden", "ClientCertURI": "spiffe://a/ns/default/dc/b/svc/c"}`},
	"POST /v1/peering/token":                                    {body: `{"PeerName": "p"}`},
	"POST /v1/peering/establish":                                {body: `{"PeerName": "p"}`},
	"POST /v1/query":                                            {body: `{"Service": {"Service": "s"}}`},
	"PUT /v1/query/{id}":                                        {body: `{"Service": {"Service": "s"}}`},
	"PUT /v1/config":                                            {body: `{"Kind": "exported-services", "Name": "default"}`},
	"PUT /v1/workers/plan":                                      {body: `{"Pool": {"pool": "p"}}`},
	"PUT /v1/txn":                                               {body: `[{"KV": {"Verb": "get", "Key": "hidden"}}]`},
	"DELETE /v1/operator/raft/peer":                             {query: "?id=hidden"},
}

func TestEveryRouteRefusesATokenWithNoRights(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)), WithName("hidden-node"))
	dev.Muster("apply", WriteWorkload(t, `fleet "hidden" { command = %s }`, IdleStandIn.HCL()))
	dev.RegisterInstance("hidden", "hidden", 1)
	Must(t, dev.Put("/v1/kv/hidden", "x").Err)
	Must(t, dev.Put("/v1/agent/service/register", `{"Name": "hidden", "Check": {"CheckID": "hidden", "TTL": "1h", "Status": "passing"}}`).Err)
	var session struct{ ID string }
	Must(t, dev.Put("/v1/session/create", `{"Name": "hidden", "TTL": "1h"}`).Decode(&session))
	var query struct{ ID string }
	Must(t, dev.Request("POST", "/v1/query", `{"Name": "hidden", "Service": {"Service": "hidden"}}`).Decode(&query))
	powerless := dev.NewToken("nobody", "# no rules")
	arguments := strings.NewReplacer(
		"container/{id}", "container/"+dev.AwaitReady("hidden", 1)[0].ID, "token/{id}", "token/"+powerless.AccessorID,
		"query/{id}", "query/"+query.ID, "{session...}", session.ID, "{index}", "0", "{state...}", "any", "session/node/{node...}", "session/node/hidden-node",
	)

	for _, pattern := range httpapi.Patterns() {
		method, path, ok := strings.Cut(pattern, " ")
		if !ok {
			method, path = http.MethodGet, pattern
		}
		path = regexp.MustCompile(`\{.*?\}`).ReplaceAllString(arguments.Replace(path), "hidden") + wellFormed[pattern].query
		r := dev.Request(method, path, cmp.Or(wellFormed[pattern].body, "{}"), Sending(powerless.SecretID))
		switch open := filteredRoutes.MatchString(pattern) || tokenRoutes.MatchString(pattern); {
		case open && r.Status == http.StatusOK && !strings.Contains(r.Body, "hidden"):
		case r.Status == http.StatusForbidden:
		case open && r.Status == http.StatusNotFound && r.Body == "Query not found":
		case !ok && r.Status == http.StatusNotImplemented:
		case pattern == "PUT /v1/txn" && r.Status == http.StatusConflict && strings.Contains(r.Body, "Permission denied"): // as in Consul
		default:
			t.Errorf("%s: %d %s", pattern, r.Status, r.Body)
		}
	}
}

func TestWhatWouldBeIgnoredIsRefused(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithHadoop)
	dev.Muster("apply", WriteWorkload(t, `fleet "arena" { command = %s }`, IdleStandIn.HCL()))
	Must(t, dev.Put("/v1/kv/a/b", "kept").Err)
	for request, want := range map[string]string{
		`GET /v1/health/service/arena?pasing`:                       `Did you mean "passing"?`,
		`GET /v1/catalog/nodes?filter=Node==a&filter=Node==b`:       "give it once",
		`GET /v1/catalog/nodes filter=Node==a`:                      "takes no body",
		`GET /v1/agent/members?wan=1`:                               "one datacenter",
		`GET /v1/kv/a?raw&recurse`:                                  "?raw",
		`GET /v1/kv/a?recurse&separator=/`:                          "add ?keys",
		`PUT /v1/kv/a/b?cas=%zz lost`:                               "query cannot be read",
		`DELETE /v1/kv/a?recurse=false`:                             "whole tree",
		`PUT /v1/txn [{"KV":{"Verb":"set","Key":"a/b","Index":1}}]`: "would not compare",
		`PUT /v1/session/create {"TLL":"15s"}`:                      `"TLL"`,
		`PUT /v1/fleet/arena/claim?wait=30s`:                        `no parameter "wait"`,
		`PUT /v1/application/arena/stop {"Force":true}`:             "takes no body",
		`POST /ws/v1/cluster/apps {"application-title":"a"}`:        "application-title",

		`POST /gameserverallocation {"apiVersion":"allocation.agones.dev/v1","kind":"GameServerAllocation","spec":{"selectors":[{"matchLabels":{"agones.dev/fleet":"other"}}]}}`: "for Kubernetes' API",
		`POST /gameserverallocation {"selectors":[{"matchLabels":{"agones.dev/fleet":"other"}}]}`:                                                                                "gameServerSelectors",
		`POST /gameserverallocation {"gameServerSelectors":[{"matchExpressions":[{"key":"agones.dev/fleet","operator":"In","values":["other"]}]}]}`:                              "matchExpressions is not served",
	} {
		parts := append(strings.SplitN(request, " ", 3), "")
		if r := dev.Request(parts[0], parts[1], parts[2]); r.Status != http.StatusBadRequest || !strings.Contains(r.Body, want) {
			t.Errorf("%s: got %d %s, want 400 with %s", request, r.Status, r.Body, want)
		}
	}
	Must(t, Contains(dev.Get("/v1/kv/a/b", "X-Consul-Namespace: team").Body, `namespace "team" is not served`))
	Must(t, cmp.Or(dev.HoldsKey("a/b", "kept"), Equal(dev.AwaitReady("arena", 1)[0].Claimed, false)))
	Must(t, dev.Put("/v1/kv/a/b?wait=5s&stale&relay-factor=1&filter=", "tuned").Err)
	Must(t, Contains(dev.Get("/v1/agent/members?filter=Name+==+"+url.QueryEscape(`"`+dev.Name+`"`)).Body, dev.Name))
	Must(t, Equal(dev.Get("/v1/agent/members?filter=Name+==+other").Body, "[]"))
}

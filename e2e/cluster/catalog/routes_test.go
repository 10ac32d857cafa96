package catalog

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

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

// junk is no number, time, switch or expression, and the name of nothing.
const junk = "(junk"

// probes has the parameters whose effect junk would not show: the query to send with and without them, and their value.
var probes = map[string]struct{ beside, value string }{
	"GET near":        {value: "hidden-node"},
	"GET consistent":  {beside: "stale"},
	"PUT consistent":  {beside: "stale"},
	"PUT stale":       {beside: "consistent"},
	"GET separator":   {beside: "keys", value: "d"},
	"GET seperator":   {beside: "keys", value: "d"}, //nolint:misspell // Consul takes both
	"DELETE recurse":  {value: "false"},
	"PUT source":      {value: junk + "/a"},
	"PUT destination": {value: junk + "/a"},
}

// Each parameter that the reference lists must change the reply, or show in the agent's checks.
func TestNoRouteIgnoresAParameter(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)), WithName("hidden-node"), WithHadoop)
	dev.Muster("apply", WriteWorkload(t, "fleet \"hidden\" {\ncommand = %s\nvolume \"data\" { path = \"data\" }\n}", IdleStandIn.HCL()))
	const service = `"Connect": {"Native": true}, "Port": 1`
	Must(t, dev.Put("/v1/catalog/register", `{"Node": "a", "Address": "127.0.0.1", "Service": {"Service": "hidden", `+service+`},
		"Check": {"CheckID": "c", "ServiceID": "hidden"}}`).Err)
	Must(t, dev.Put("/v1/agent/service/register", `{"Name": "hidden", `+service+`, "Check": {"CheckID": "hidden", "TTL": "1h"}}`).Err)
	Must(t, dev.Put("/v1/kv/hidden", "x").Err)
	Must(t, dev.Put("/v1/kv/hidden/d/e", "x").Err)
	dev.Muster("intention", "create", "hidden", "hidden")
	dev.Muster("secret", "put", "hidden", "@"+WriteWorkload(t, "x"))
	Must(t, dev.Put("/v1/acl/role", `{"Name": "hidden"}`).Err)
	submitted, _ := dev.SubmitByREST("sleep 600", "")
	dev.AwaitLogs(submitted)
	arguments := strings.NewReplacer("container/{id}", "container/"+dev.AwaitReady("hidden", 1)[0].ID, "{state...}", "any",
		"{index}", "0", "{volume}", "data", "volume-move/{name...}", "volume-move/hidden/0", "{profile...}", "cmdline", "{session...}", "00000000-0000-0000-0000-000000000001")

	for _, pattern := range httpapi.Patterns() {
		method, path, served := strings.Cut(pattern, " ")
		if !served {
			continue
		}
		path = regexp.MustCompile(`\{.*?\}`).ReplaceAllString(arguments.Replace(path), "hidden")
		send := func(beside, name, value string) Reply {
			query, err := url.ParseQuery(strings.TrimPrefix(wellFormed[pattern].query, "?") + "&" + beside)
			Must(t, err)
			if name != "" {
				query.Set(name, value)
			}
			return dev.Request(method, path+"?"+query.Encode(), cmp.Or(wellFormed[pattern].body, "{}"))
		}
		for _, bad := range [][2]string{{"filter", junk}, {"filter", "Nonsense == 1"}, {"nonsense", "1"}} {
			if r := send("", bad[0], bad[1]); r.Status != http.StatusBadRequest || !strings.Contains(r.Body, bad[0]) {
				t.Errorf("%s ignores %s=%s: %d %.200s", pattern, bad[0], bad[1], r.Status, r.Body)
			}
		}
		for _, name := range httpapi.Parameters(pattern) {
			probe := probes[method+" "+name]
			with := send(probe.beside, name, cmp.Or(probe.value, junk))
			switch {
			case with.Status >= 400 && (strings.Contains(with.Body, name) || strings.Contains(with.Body, junk)):
			case with.Body == "false": // a condition that did not hold
			case name == "hash" || name == "user.name" || pattern == "GET /v1/summary/refusals" || name == "near" && strings.HasSuffix(path, "/execute"): // tested below
			case method != http.MethodGet:
				if Contains(dev.Get("/v1/agent/checks").Body, junk) != nil {
					t.Errorf("%s ignores %s: %d %.200s", pattern, name, with.Status, with.Body)
				}
				dev.Put("/v1/agent/maintenance?enable=false", "")
				dev.Put("/v1/agent/service/maintenance/hidden?enable=false", "")
				dev.Put("/v1/agent/check/fail/hidden", "")
			case steady(with.Body) == steady(send(probe.beside, "", "").Body):
				t.Errorf("%s ignores %s: %d %.200s", pattern, name, with.Status, with.Body)
			}
		}
	}

	Must(t, dev.Request("POST", "/v1/query", `{"Name": "near", "Service": {"Service": "hidden", "IgnoreCheckIDs": ["c", "hidden"]}}`).Err)
	dev.AwaitBody("/v1/query/near/execute", `"Node":"a"`, `"Node":"hidden-node"`)
	for range 20 { // it is shuffled otherwise
		Must(t, Contains(dev.Get("/v1/query/near/execute?near=_agent&limit=1").Body, `"Node":"hidden-node"`))
	}
	powerless := Sending(dev.NewToken("nobody", `queue "default" { policy = "read" }`).SecretID) // nothing is refused to the administrator
	for _, name := range httpapi.Parameters("GET /v1/summary/refusals") {
		Must(t, Equal(dev.Get("/v1/summary/refusals?"+name+"=hidden", powerless).Body == dev.Get("/v1/summary/refusals", powerless).Body, false))
	}
	hash, began := dev.Get("/v1/agent/service/hidden").Header.Get("X-Consul-ContentHash"), time.Now()
	Must(t, dev.Get("/v1/agent/service/hidden?wait=200ms&hash="+hash).Err)
	Must(t, Equal(time.Since(began) >= 200*time.Millisecond, true))
	open := StartDev(t, WithHadoop) // only there does a caller name itself
	id, _ := open.SubmitByREST("true", "")
	Must(t, Contains(open.Get(YarnAPI+"/apps/"+id).Body, `"user":"ada"`))
}

// steady leaves out what changes by itself.
func steady(body string) string {
	return regexp.MustCompile(`"elapsedTime":\d+`).ReplaceAllString(body, "")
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

package catalog

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"testing"

	httpapi "github.com/muster-cluster/muster/agent/frontend/http"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// filteredRoutes answer anybody, with the part of a list that the caller may see.
var filteredRoutes = regexp.MustCompile(`^GET /v1/(catalog/(nodes|node|node-services|services|service|connect)|health/\w+|` +
	`summary/(cluster|nodes|services|instances)|session/(info|list|node)|agent/(members|services|checks))\b`)

// tokenRoutes answer any caller that has a token, with nothing that a policy guards.
var tokenRoutes = regexp.MustCompile(`^GET /v1/(status/\w+|catalog/datacenters|acl/token/self|agent/ready)$`)

// wellFormed gives a body or a query to the routes that would refuse an empty one before they look at rights.
var wellFormed = map[string]struct{ query, body string }{
	"GET /v1/summary/instances":                 {query: "?service=hidden"},
	"PUT /v1/acl/policy":                        {body: `{"Name": "p"}`},
	"PUT /v1/acl/policy/{id}":                   {body: `{"Name": "p"}`},
	"PUT /v1/acl/role":                          {body: `{"Name": "r"}`},
	"PUT /v1/acl/role/{id}":                     {body: `{"Name": "r"}`},
	"PUT /v1/agent/check/register":              {body: `{"Name": "c", "TTL": "1m"}`},
	"PUT /v1/agent/check/update/{id...}":        {body: `{"Status": "passing"}`},
	"PUT /v1/agent/maintenance":                 {query: "?enable=true"},
	"PUT /v1/agent/service/maintenance/{id...}": {query: "?enable=true"},
	"PUT /v1/agent/service/register":            {body: `{"Name": "s"}`},
	"PUT /v1/application/{name}/scale":          {body: `{"Count": 0}`},
	"PUT /v1/applications":                      {body: `{"Specs": [{"Kind": "job", "Name": "j", "Template": {"Command": ["true"]}}]}`},
	"PUT /v1/applications/plan":                 {body: `{"Specs": [{"Kind": "job", "Name": "j", "Template": {"Command": ["true"]}}]}`},
	"PUT /v1/catalog/deregister":                {body: `{"Node": "hidden"}`},
	"PUT /v1/catalog/register":                  {body: `{"Node": "n", "Address": "127.0.0.1"}`},
	"PUT /v1/container/{id}/exec/{session}":     {body: `{"Command": ["true"]}`},
	"PUT /v1/txn":                               {body: `[{"KV": {"Verb": "get", "Key": "hidden"}}]`},
	"DELETE /v1/operator/raft/peer":             {query: "?id=hidden"},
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
	powerless := dev.NewToken("nobody", "# no rules")
	arguments := strings.NewReplacer(
		"container/{id}", "container/"+dev.AwaitReady("hidden", 1)[0].ID, "token/{id}", "token/"+powerless.AccessorID,
		"{session...}", session.ID, "{state...}", "any", "session/node/{node...}", "session/node/hidden-node",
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
		case !ok && r.Status == http.StatusNotImplemented:
		case pattern == "PUT /v1/txn" && r.Status == http.StatusConflict && strings.Contains(r.Body, "Permission denied"): // as in Consul
		default:
			t.Errorf("%s: %d %s", pattern, r.Status, r.Body)
		}
	}
}

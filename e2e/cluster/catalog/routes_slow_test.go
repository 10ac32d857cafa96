//go:build slow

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

package e2e

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestRemovalRaisesTheIndex(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	for path, remove := range map[string][3]string{
		"/v1/health/service/db":  {http.MethodPut, "/v1/catalog/deregister", `{"Node": "far", "ServiceID": "db"}`},
		"/v1/catalog/service/db": {http.MethodPut, "/v1/catalog/deregister", `{"Node": "far"}`},
		"/v1/kv/tree/leaf":       {http.MethodDelete, "/v1/kv/tree/leaf"},
		"/v1/kv/tree/?recurse":   {http.MethodDelete, "/v1/kv/tr?recurse"},
	} {
		a.registerInstance("far", "db", 1)
		must(t, a.put("/v1/kv/tree/leaf", "x").Err)
		before, woken := a.get(path), blockOn(t, a, path)
		must(t, a.request(remove[0], remove[1], remove[2]).Err)
		if after := <-woken; after.index() <= before.index() || len(after.Body) > len("[]") {
			t.Errorf("%s went from index %d to %d, and has %s", path, before.index(), after.index(), after.Body)
		}
	}
}

func TestAThousandWatchersFromOneAddress(t *testing.T) {
	t.Parallel()
	const watchers = 1000
	a := startDev(t, withoutWork)
	must(t, a.put("/v1/kv/key/first", "").Err)
	index := a.get("/v1/kv/key/first").index()
	var (
		asked, served atomic.Int64
		all           sync.WaitGroup
	)
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { asked.Add(1) }})
	for i := range watchers {
		all.Go(func() {
			r := fetch(ctx, http.MethodGet, fmt.Sprintf("http://%s/v1/kv/key/%d?raw&index=%d", a.httpAddr(), i%100, index), "", nil)
			if r.Body == "new" {
				served.Add(1)
			}
		})
	}
	eventually(t, "all to be waiting", func() error { return equal(asked.Load(), watchers) })
	for i := range 100 {
		must(t, a.put(fmt.Sprint("/v1/kv/key/", i), "new").Err)
	}
	all.Wait()
	must(t, equal(served.Load(), watchers))
}

func TestHTTPConventions(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	largest := strings.Repeat("x", 512<<10)
	must(t, a.put("/v1/kv/large", largest).Err)
	zipped := a.get("/v1/kv/large?raw", "Accept-Encoding: br, gzip;q=0.5")
	reader, err := gzip.NewReader(strings.NewReader(zipped.Body))
	must(t, cmp.Or(err, equal(zipped.Header.Get("Content-Encoding"), "gzip")))
	plain, err := io.ReadAll(reader)
	must(t, cmp.Or(err, equal(string(plain) == largest, true)))
	must(t, equal(a.get("/v1/kv/large?raw", "Accept-Encoding: gzip;q=0").Body == largest, true))
	must(t, equal(a.get("/v1/kv/?keys&pretty").Body, "[\n    \"large\"\n]\n"))

	for _, tc := range []struct {
		got    reply
		status int
		start  string
	}{
		{a.put("/v1/kv/large", largest+"x"), 413, "Request body is too large"},
		{a.put("/v1/txn", `["`+largest+`"]`), 413, "Request body is too large"},
		{a.put("/v1/session/create", `{"TTL": "5s"}`), 500, "Invalid Session TTL"},
		{a.put("/v1/kv/a?acquire=00000000-0000-0000-0000-000000000001", ""), 500, "invalid session"},
		{a.get("/v1/catalog/nodes?filter=" + strings.Repeat("(", 50)), 400, "Invalid filter: its brackets are 50 deep"},
		{a.get("/v1/catalog/nodes?dc=far"), 500, `No path to datacenter "far"`},
		{a.get("/v1/query/web/execute"), 501, "/v1/query/web/execute is not served: muster has no prepared queries"},
		{a.get("/v1/agent/connect/ca/roots"), 501, "/v1/agent/connect/ca/roots is not served: muster has no Connect CA"},
		{a.request(http.MethodPost, "/v1/connect/intentions", "{}"), 501, "/v1/connect/intentions is not served"},
	} {
		if tc.got.Status != tc.status || !strings.HasPrefix(tc.got.Body, tc.start) {
			t.Errorf("got %d %.200s, want %d %s", tc.got.Status, tc.got.Body, tc.status, tc.start)
		}
	}
}

func TestNearAndCachedOnAClient(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	client := startClient(t, servers, withoutWork)
	client.registerInstance("a-node-without-agent", "db", 1)
	want, attempt := []struct{ Node string }{{client.Name}, {servers[0].Name}, {"a-node-without-agent"}}, 0
	eventually(t, "a distance to the server", func() error {
		var got []struct{ Node string }
		attempt++ // so that it does not share the order of the one before
		err := client.get(fmt.Sprint("/v1/catalog/nodes?near=_agent&relay-factor=", attempt)).decode(&got)
		return cmp.Or(err, equal(got, want))
	})

	first := client.get("/v1/health/service/db?cached")
	servers[0].kill()
	second := client.get("/v1/health/service/db?cached")
	must(t, cmp.Or(second.Err, equal(second.Body, first.Body), equal(first.Header.Get("X-Cache")+second.Header.Get("X-Cache"), "MISSHIT")))
}

func TestRightsToSessionsAndTransactions(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1, withoutWork, withKeys(keygen(t)))[0]
	rules := `key_prefix "mine/" { policy = "write" } key "mine/secret" { policy = "deny" } service "web" { policy = "write" } session "far" { policy = "write" }`
	must(t, a.put("/v1/acl/policy", fmt.Sprintf(`{"Name": "p", "Rules": %q}`, rules)).Err)
	var token struct{ SecretID string }
	var others struct{ ID string }
	must(t, a.put("/v1/acl/token", `{"Policies": [{"Name": "p"}]}`).decode(&token))
	must(t, cmp.Or(a.put("/v1/session/create", "").decode(&others), a.put("/v1/kv/mine/secret", "x").Err))
	a.registerInstance("far", "db", 1)
	a.useToken(token.SecretID)

	const setWeb = `{"Service": {"Verb": "set", "Node": "far", "Service": {"Service": "web"}}}`
	for _, tc := range []struct {
		path, body string
		status     int
	}{
		{"session/create", `{"Node": "far", "Checks": []}`, 200},
		{"session/create", ``, 403},
		{"session/renew/" + others.ID, ``, 403},
		{"session/destroy/" + others.ID, ``, 403},
		{"txn", `[` + setWeb + `, {"Check": {"Verb": "set", "Check": {"Node": "far", "CheckID": "c", "ServiceID": "web"}}}]`, 200},
		{"txn", `[` + setWeb + `, {"Check": {"Verb": "set", "Check": {"Node": "far", "CheckID": "d", "ServiceID": "db"}}}]`, 403},
		{"txn", `[{"Check": {"Verb": "set", "Check": {"Node": "far", "CheckID": "of-the-node"}}}]`, 403},
		{"txn", `[{"Service": {"Verb": "set", "Node": "far", "Service": {"ID": "db", "Service": "web"}}}]`, 403},
		{"txn", `[{"Service": {"Verb": "delete", "Node": "far", "Service": {"ID": "db"}}}]`, 403},
		{"txn", `[{"Node": {"Verb": "delete", "Node": {"Node": "far"}}}]`, 403},
		{"txn", `[{"KV": {"Verb": "delete-tree", "Key": "mine/"}}]`, 403},
		{"txn", `[{"KV": {"Verb": "check-not-exists", "Key": "mine/secret"}}]`, 403},
		{"txn", `[{"KV": {"Verb": "get-tree", "Key": "mine/"}}, {"Service": {"Verb": "get", "Node": "far", "Service": {"ID": "db"}}}]`, 200},
		{"txn", `[{"KV": {"Verb": "set", "Key": "mine/a"}}, {"KV": {"Verb": "get-tree", "Key": "mine/"}}]`, 200},
	} {
		r := a.put("/v1/"+tc.path, tc.body)
		if leaked := r.Status == 200 && (strings.Contains(r.Body, "secret") || strings.Contains(r.Body, `"db"`)); r.Status != tc.status || leaked {
			t.Errorf("%s %s: got %d %s, want %d", tc.path, tc.body, r.Status, r.Body, tc.status)
		}
	}
	var visible []struct{ Node string }
	must(t, a.get("/v1/session/list").decode(&visible))
	must(t, cmp.Or(equal(visible, []struct{ Node string }{{"far"}}), equal(a.get("/v1/health/state/any").Body, "[]")))
	must(t, equal(a.get("/v1/health/connect/db").Status, 403))
}

package catalog

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRemovalRaisesTheIndex(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	for path, remove := range map[string][3]string{
		"/v1/health/service/db":  {http.MethodPut, "/v1/catalog/deregister", `{"Node": "far", "ServiceID": "db"}`},
		"/v1/catalog/service/db": {http.MethodPut, "/v1/catalog/deregister", `{"Node": "far"}`},
		"/v1/kv/tree/leaf":       {http.MethodDelete, "/v1/kv/tree/leaf"},
		"/v1/kv/tree/?recurse":   {http.MethodDelete, "/v1/kv/tr?recurse"},
	} {
		a.RegisterInstance("far", "db", 1)
		Must(t, a.Put("/v1/kv/tree/leaf", "x").Err)
		before, woken := a.Get(path), BlockOn(t, a, path)
		Must(t, a.Request(remove[0], remove[1], remove[2]).Err)
		if after := <-woken; after.Index() <= before.Index() || len(after.Body) > len("[]") {
			t.Errorf("%s went from index %d to %d, and has %s", path, before.Index(), after.Index(), after.Body)
		}
	}
}

func TestHTTPConventions(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	largest := strings.Repeat("x", 512<<10)
	Must(t, a.Put("/v1/kv/large", largest).Err)
	zipped := a.Get("/v1/kv/large?raw", "Accept-Encoding: br, gzip;q=0.5")
	reader, err := gzip.NewReader(strings.NewReader(zipped.Body))
	Must(t, cmp.Or(err, Equal(zipped.Header.Get("Content-Encoding"), "gzip")))
	plain, err := io.ReadAll(reader)
	Must(t, cmp.Or(err, Equal(string(plain) == largest, true)))
	Must(t, Equal(a.Get("/v1/kv/large?raw", "Accept-Encoding: gzip;q=0").Body == largest, true))
	Must(t, Equal(a.Get("/v1/kv/?keys&pretty").Body, "[\n    \"large\"\n]\n"))

	for _, tc := range []struct {
		got    Reply
		status int
		start  string
	}{
		{a.Put("/v1/kv/large", largest+"x"), 413, "Request body is too large"},
		{a.Put("/v1/txn", `["`+largest+`"]`), 413, "Request body is too large"},
		{a.Put("/v1/session/create", `{"TTL": "5s"}`), 500, "Invalid Session TTL"},
		{a.Put("/v1/kv/a?acquire=00000000-0000-0000-0000-000000000001", ""), 500, "invalid session"},
		{a.Get("/v1/catalog/nodes?filter=" + strings.Repeat("(", 50)), 400, "Invalid filter: its brackets are 50 deep"},
		{a.Get("/v1/catalog/nodes?dc=far"), 500, `No path to datacenter "far"`},
		{a.Get("/v1/query/web/explain"), 501, "/v1/query/web/explain is not served: muster's prepared queries have no templates"},
		{a.Get("/v1/connect/ca/configuration"), 501, "/v1/connect/ca/configuration is not served: muster's CA has no settings"},
		{a.Request(http.MethodPost, "/v1/config", "{}"), 501, "/v1/config is not served"},
	} {
		if tc.got.Status != tc.status || !strings.HasPrefix(tc.got.Body, tc.start) {
			t.Errorf("got %d %.200s, want %d %s", tc.got.Status, tc.got.Body, tc.status, tc.start)
		}
	}
}

func TestNearAndCachedOnAClient(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	client := StartClient(t, servers, WithoutWork)
	client.RegisterInstance("a-node-without-agent", "db", 1)
	want, attempt := []struct{ Node string }{{client.Name}, {servers[0].Name}, {"a-node-without-agent"}}, 0
	Eventually(t, "a distance to the server", func() error {
		var got []struct{ Node string }
		attempt++ // so that it does not share the order of the one before
		err := client.Get(fmt.Sprint("/v1/catalog/nodes?near=_agent&relay-factor=", attempt)).Decode(&got)
		return cmp.Or(err, Equal(got, want))
	})

	first := client.Get("/v1/health/service/db?cached")
	servers[0].Kill()
	second := client.Get("/v1/health/service/db?cached")
	Must(t, cmp.Or(second.Err, Equal(second.Body, first.Body), Equal(first.Header.Get("X-Cache")+second.Header.Get("X-Cache"), "MISSHIT")))
}

func TestRightsToSessionsAndTransactions(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithoutWork, WithKeys(Keygen(t)))[0]
	rules := `key_prefix "mine/" { policy = "write" } key "mine/secret" { policy = "deny" } service "web" { policy = "write" } session "far" { policy = "write" }`
	Must(t, a.Put("/v1/acl/policy", fmt.Sprintf(`{"Name": "p", "Rules": %q}`, rules)).Err)
	var token struct{ SecretID string }
	var others struct{ ID string }
	Must(t, a.Put("/v1/acl/token", `{"Policies": [{"Name": "p"}]}`).Decode(&token))
	Must(t, cmp.Or(a.Put("/v1/session/create", "").Decode(&others), a.Put("/v1/kv/mine/secret", "x").Err))
	a.RegisterInstance("far", "db", 1)
	a.UseToken(token.SecretID)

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
		r := a.Put("/v1/"+tc.path, tc.body)
		if leaked := r.Status == 200 && (strings.Contains(r.Body, "secret") || strings.Contains(r.Body, `"db"`)); r.Status != tc.status || leaked {
			t.Errorf("%s %s: got %d %s, want %d", tc.path, tc.body, r.Status, r.Body, tc.status)
		}
	}
	var visible []struct{ Node string }
	Must(t, a.Get("/v1/session/list").Decode(&visible))
	Must(t, cmp.Or(Equal(visible, []struct{ Node string }{{"far"}}), Equal(a.Get("/v1/health/state/any").Body, "[]")))
	Must(t, Equal(a.Get("/v1/health/connect/db").Status, 403))
}

// A read that woke at an unrelated write would answer without the change that comes last.
func TestBlockedReadWakesOnlyAtItsOwnChange(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	server, client := servers[0], StartClient(t, servers, WithoutWork)
	server.RegisterInstance("shared", "db", 5432)
	for _, key := range []string{"app/colour", "app/doomed"} {
		Must(t, server.Put("/v1/kv/"+key, "old").Err)
	}
	wants := map[string]string{
		"/v1/health/service/db":            "6543",
		"/v1/catalog/service/db?stale":     "6543",
		"/v1/health/service/absent":        "7000",
		"/v1/kv/app/colour?raw":            "new",
		"/v1/kv/app/colour?raw&consistent": "new",
		"/v1/kv/app/absent?raw":            "new",
		"/v1/kv/tree/?keys":                "tree/leaf",
	}
	blocked := map[string]<-chan Reply{}
	for path := range wants {
		blocked[path] = BlockOn(t, client, path)
	}
	deleted := BlockOn(t, client, "/v1/kv/app/doomed")

	for n := range 20 {
		server.RegisterInstance("shared", "cache", 6000+n)
		server.RegisterInstance("shared", "db", 5432) // as it is already
		server.RegisterInstance("passer-by", "db2", 1)
		Must(t, server.Put("/v1/catalog/deregister", `{"Node": "passer-by"}`).Err)
		for _, key := range []string{"app/colours", "app", "trees"} {
			Must(t, cmp.Or(server.Put("/v1/kv/"+key, "noise").Err, server.Request(http.MethodDelete, "/v1/kv/"+key, "").Err))
		}
	}
	server.RegisterInstance("shared", "db", 6543)
	server.RegisterInstance("shared", "absent", 7000)
	for _, key := range []string{"app/colour", "app/absent", "tree/leaf"} {
		Must(t, server.Put("/v1/kv/"+key, "new").Err)
	}
	Must(t, server.Request(http.MethodDelete, "/v1/kv/app/doomed", "").Err)

	for path, want := range wants {
		r := <-blocked[path]
		if err := cmp.Or(r.Err, Contains(r.Body, want)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	Must(t, Equal((<-deleted).Status, http.StatusNotFound))
}

func TestBlockedReadEndsWithItsWait(t *testing.T) {
	t.Parallel()
	const wait = 200 * time.Millisecond
	dev := StartDev(t, WithoutWork)
	Must(t, dev.Put("/v1/kv/colour", "red").Err)
	before, began := dev.Get("/v1/kv/colour?raw"), time.Now()
	after := <-BlockFor(t, dev, "/v1/kv/colour?raw", wait)
	Must(t, cmp.Or(after.Err, Equal(after.Body, "red"), Equal(after.Index(), before.Index())))
	if took := time.Since(began); took < wait {
		t.Errorf("the read was held for %s, and not for %s", took, wait)
	}
}

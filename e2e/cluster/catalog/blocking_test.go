package catalog

import (
	"cmp"
	"net/http"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// blockOn starts a read that waits for the result at path to change.
func blockOn(t *testing.T, a *agent, path string) <-chan reply {
	t.Helper()
	return blockFor(t, a, path, waitLimit)
}

func blockFor(t *testing.T, a *agent, path string, wait time.Duration) <-chan reply {
	t.Helper()
	now := a.get(path)
	if now.index() == 0 {
		t.Fatalf("%s has no index: %+v", path, now)
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	woken := make(chan reply, 1)
	go func() { woken <- a.get(fmt.Sprintf("%s%sindex=%d&wait=%s", path, separator, now.index(), wait)) }()
	return woken
}

// A read that woke at an unrelated write would answer without the change that comes last.
func TestBlockedReadWakesOnlyAtItsOwnChange(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	server, client := servers[0], startClient(t, servers, withoutWork)
	server.registerInstance("shared", "db", 5432)
	for _, key := range []string{"app/colour", "app/doomed"} {
		must(t, server.put("/v1/kv/"+key, "old").Err)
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
	blocked := map[string]<-chan reply{}
	for path := range wants {
		blocked[path] = blockOn(t, client, path)
	}
	deleted := blockOn(t, client, "/v1/kv/app/doomed")

	for n := range 20 {
		server.registerInstance("shared", "cache", 6000+n)
		server.registerInstance("shared", "db", 5432) // as it is already
		server.registerInstance("passer-by", "db2", 1)
		must(t, server.put("/v1/catalog/deregister", `{"Node": "passer-by"}`).Err)
		for _, key := range []string{"app/colours", "app", "trees"} {
			must(t, cmp.Or(server.put("/v1/kv/"+key, "noise").Err, server.request(http.MethodDelete, "/v1/kv/"+key, "").Err))
		}
	}
	server.registerInstance("shared", "db", 6543)
	server.registerInstance("shared", "absent", 7000)
	for _, key := range []string{"app/colour", "app/absent", "tree/leaf"} {
		must(t, server.put("/v1/kv/"+key, "new").Err)
	}
	must(t, server.request(http.MethodDelete, "/v1/kv/app/doomed", "").Err)

	for path, want := range wants {
		r := <-blocked[path]
		if err := cmp.Or(r.Err, contains(r.Body, want)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	must(t, equal((<-deleted).Status, http.StatusNotFound))
}

func TestBlockedReadEndsWithItsWait(t *testing.T) {
	t.Parallel()
	const wait = 200 * time.Millisecond
	dev := startDev(t, withoutWork)
	must(t, dev.put("/v1/kv/colour", "red").Err)
	before, began := dev.get("/v1/kv/colour?raw"), time.Now()
	after := <-blockFor(t, dev, "/v1/kv/colour?raw", wait)
	must(t, cmp.Or(after.Err, equal(after.Body, "red"), equal(after.index(), before.index())))
	if took := time.Since(began); took < wait {
		t.Errorf("the read was held for %s, and not for %s", took, wait)
	}
}

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestARestoreRevivesNothingUnlessAsked(t *testing.T) {
	t.Parallel()
	a := startDev(t, withKeys(keygen(t)), withoutWork)
	type token struct{ AccessorID, SecretID string }
	var revoked, kept token
	for _, into := range []*token{&revoked, &kept} {
		must(t, a.put("/v1/acl/token", `{"Description": "boss", "Policies": [{"Name": "global-management"}]}`).decode(into))
	}
	lock := func(key string) string {
		var session struct{ ID string }
		must(t, a.put("/v1/session/create", `{"LockDelay": "0s"}`).decode(&session))
		must(t, equal(a.put("/v1/kv/"+key+"?acquire="+session.ID, "").Body, "true"))
		return session.ID
	}
	destroyed, released, held := lock("destroyed"), lock("released"), lock("held")
	file := filepath.Join(sandbox(t), "backup.snap")
	a.muster("snapshot", "save", file)
	must(t, cmp.Or(
		a.request("DELETE", "/v1/acl/token/"+revoked.AccessorID, "").Err,
		a.put("/v1/session/destroy/"+destroyed, "").Err, a.put("/v1/kv/released?release="+released, "").Err,
	))
	state := func(of *agent) []bool {
		works := func(t token) bool {
			return of.get("/v1/acl/tokens", "X-Consul-Token: "+t.SecretID).Status == http.StatusOK
		}
		holds := func(key, session string) bool { return strings.Contains(of.get("/v1/kv/"+key).Body, session) }
		return []bool{works(revoked), works(kept), holds("destroyed", destroyed), holds("released", released), holds("held", held)}
	}

	must(t, contains(a.muster("snapshot", "restore", file), revoked.AccessorID, "boss", destroyed, "-revive"))
	must(t, equal(state(a), []bool{false, true, false, false, true}))
	a.muster("snapshot", "restore", "-revive", file)
	must(t, equal(state(a), []bool{true, true, true, true, true}))

	other := startDev(t, withKeys(keygen(t)), withoutWork)
	other.muster("snapshot", "restore", file)
	must(t, equal(state(other)[:2], []bool{true, true}))
}

func TestACheckShowsNoSecretOfItsURL(t *testing.T) {
	t.Parallel()
	a := startDev(t)
	a.muster("apply", "-detach", writeWorkload(t, `fleet "web" {
		command = %s
		port "http" {}
		check "up" { http = "/hunter1?key=hunter2" }
	}`, idleStandIn.hcl()))
	must(t, a.put("/v1/agent/check/register", fmt.Sprintf(`{"Name": "c", "HTTP": "http://%s/absent?key=hunter2", "Interval": "1s"}`, a.httpAddr())).Err)
	for _, route := range []string{"/v1/containers", "/v1/applications", "/v1/health/state/critical"} {
		eventually(t, route+" to show a failure", func() error { return contains(a.get(route).Body, "HTTP GET http://") })
	}
	var checks []struct{ Output string }
	must(t, a.get("/v1/health/state/critical").decode(&checks))
	if shown := fmt.Sprint(a.get("/v1/containers").Body, a.get("/v1/applications").Body, a.try("why", "web").Stdout, checks); strings.Contains(shown, "hunter") {
		t.Errorf("a secret is shown:\n%s", shown)
	}
}

func TestAScriptCheckLeavesNoProcess(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork, withFlags("-enable-script-checks"))
	must(t, a.put("/v1/agent/check/register", `{"Name": "c", "Args": ["sh", "-c", "sleep 600 & echo $!"], "Interval": "1s"}`).Err)
	var checks map[string]struct{ Output string }
	eventually(t, "a run", func() error {
		return cmp.Or(a.get("/v1/agent/checks").decode(&checks), contains(checks["c"].Output, "\n"))
	})
	pid, err := strconv.Atoi(strings.TrimSpace(checks["c"].Output))
	must(t, err)
	eventually(t, "its child to end", func() error { return equal(processRuns(pid), false) })
}

package access

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestARestoreRevivesNothingUnlessAsked(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	type token struct{ AccessorID, SecretID string }
	var revoked, kept token
	for _, into := range []*token{&revoked, &kept} {
		Must(t, a.Put("/v1/acl/token", `{"Description": "boss", "Policies": [{"Name": "global-management"}]}`).Decode(into))
	}
	lock := func(key string) string {
		var session struct{ ID string }
		Must(t, a.Put("/v1/session/create", `{"LockDelay": "0s"}`).Decode(&session))
		Must(t, Equal(a.Put("/v1/kv/"+key+"?acquire="+session.ID, "").Body, "true"))
		return session.ID
	}
	destroyed, released, held := lock("destroyed"), lock("released"), lock("held")
	file := a.SaveSnapshot()
	Must(t, cmp.Or(
		a.Request("DELETE", "/v1/acl/token/"+revoked.AccessorID, "").Err,
		a.Put("/v1/session/destroy/"+destroyed, "").Err, a.Put("/v1/kv/released?release="+released, "").Err,
	))
	state := func(of *Agent) []bool {
		works := func(t token) bool {
			return of.Get("/v1/acl/tokens", "X-Consul-Token: "+t.SecretID).Status == http.StatusOK
		}
		holds := func(key, session string) bool { return strings.Contains(of.Get("/v1/kv/"+key).Body, session) }
		return []bool{works(revoked), works(kept), holds("destroyed", destroyed), holds("released", released), holds("held", held)}
	}

	Must(t, Contains(a.Muster("snapshot", "restore", file), revoked.AccessorID, "boss", destroyed, "-revive"))
	Must(t, Equal(state(a), []bool{false, true, false, false, true}))
	a.Muster("snapshot", "restore", "-revive", file)
	Must(t, Equal(state(a), []bool{true, true, true, true, true}))

	other := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	other.Muster("snapshot", "restore", file)
	Must(t, Equal(state(other)[:2], []bool{true, true}))
}

func TestACheckShowsNoSecretOfItsURL(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", "-detach", WriteWorkload(t, `fleet "web" {
		command = %s
		port "http" {}
		check "up" { http = "/hunter1?key=hunter2" }
	}`, IdleStandIn.HCL()))
	Must(t, a.Put("/v1/agent/check/register", fmt.Sprintf(`{"Name": "c", "HTTP": "http://%s/absent?key=hunter2", "Interval": "1s"}`, a.HTTPAddr())).Err)
	for _, route := range []string{"/v1/containers", "/v1/applications", "/v1/health/state/critical"} {
		a.AwaitBody(route, "HTTP GET http://")
	}
	var checks []struct{ Output string }
	Must(t, a.Get("/v1/health/state/critical").Decode(&checks))
	if shown := fmt.Sprint(a.Get("/v1/containers").Body, a.Get("/v1/applications").Body, a.Try("why", "web").Stdout, checks); strings.Contains(shown, "hunter") {
		t.Errorf("a secret is shown:\n%s", shown)
	}
}

func TestAScriptCheckLeavesNoProcess(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork, WithFlags("-enable-script-checks"))
	Must(t, a.Put("/v1/agent/check/register", `{"Name": "c", "Args": ["sh", "-c", "sleep 600 & echo $!"], "Interval": "1s"}`).Err)
	var checks map[string]struct{ Output string }
	Eventually(t, "a run", func() error {
		return cmp.Or(a.Get("/v1/agent/checks").Decode(&checks), Contains(checks["c"].Output, "\n"))
	})
	pid, err := strconv.Atoi(strings.TrimSpace(checks["c"].Output))
	Must(t, err)
	Eventually(t, "its child to end", func() error { return Equal(ProcessRuns(pid), false) })
}

// forgery would clear a screen, and then pass for a line or a header of its own.
const forgery = "\x1b[2J\x00\r\nForged: yes"

func isPlain(t *testing.T, what, text string) {
	t.Helper()
	if strings.ContainsAny(text, "\x1b\x00\r") || strings.Contains(text, "\nForged") {
		t.Errorf("%s shows %q", what, text)
	}
}

package access

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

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

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	a := StartDev(t, WithKeys(keys), WithFlags("-log-level=debug"))
	quoted, _ := json.Marshal(forgery)
	fill := strings.NewReplacer("TEXT", string(quoted)).Replace
	argument := strings.ReplaceAll(forgery, "\x00", "")

	write := func(status int, path, body string) {
		if err := refusedWith(a.Put(path, fill(body)), status); err != nil {
			t.Errorf("%s %s: %v", path, body, err)
		}
	}
	// A name cannot have it, and a description can.
	write(400, "/v1/agent/service/register", `{"Name": TEXT}`)
	write(400, "/v1/agent/service/register", `{"Name": "db", "Check": {"Name": TEXT, "TTL": "1h"}}`)
	write(500, "/v1/catalog/register", `{"Node": "n", "Address": TEXT}`)
	write(200, "/v1/agent/service/register", `{"Name": "db", "Tags": [TEXT], "Meta": {"a": TEXT}, "Check": {"CheckID": "c", "Notes": TEXT, "TTL": "1h"}}`)
	write(200, "/v1/agent/check/update/c", `{"Status": "warning", "Output": TEXT}`)
	write(200, "/v1/catalog/register", `{"Node": "a b\\.", "Address": "not a host", "NodeMeta": {"a": TEXT}, "Service": {"Service": "odd", "Port": 1}}`)
	write(200, "/v1/catalog/register", `{"Node": "n", "Address": "192.0.2.1", "NodeMeta": {"a": TEXT}, "TaggedAddresses": {"lan": TEXT}, "Service": {"Service": "odd", "Tags": [TEXT]}}`)
	write(200, "/v1/session/create", `{"Name": TEXT}`)
	write(200, "/v1/acl/policy", `{"Name": "p", "Description": TEXT}`)
	write(200, "/v1/acl/role", `{"Name": "r", "Description": TEXT}`)
	write(200, "/v1/acl/token", `{"Description": TEXT}`)
	write(200, "/v1/agent/maintenance?enable=true&reason="+url.QueryEscape(forgery), "")

	for _, listing := range []string{"catalog nodes -detailed", "catalog services -tags", "maint", "acl policy read -name=p", "acl token list"} {
		shown := a.Muster(strings.Fields(listing)...)
		isPlain(t, listing, shown)
		Must(t, Contains(shown, `\x1b[2J`))
	}
	for _, args := range [][]string{
		{"kv", "put", argument, "v"}, {"kv", "import", fill(`[{"key": TEXT}]`)}, {"kv", "delete", argument}, {"kv", "get", argument},
		{"services", "list"}, {"acl", "policy", "list"}, {"acl", "role", "list"},
		{"status", argument}, {"logs", argument}, {"force-leave", argument}, {"drain", argument}, {"release", argument},
		{"services", "deregister", "-id", argument}, {"run", "--", argument}, {"status"}, {argument},
	} {
		r := a.Try(args...)
		isPlain(t, strings.Join(args[:min(len(args), 2)], " "), r.Stdout+r.Stderr)
	}

	for _, path := range []string{"/v1/agent/health/service/id/", "/v1/agent/health/service/name/"} {
		r := a.Get(path + url.PathEscape(forgery))
		Must(t, cmp.Or(refusedWith(r, 404), Equal(r.Header.Get("Forged"), ""), Contains(r.Header.Get("X-Consul-Reason"), `\x1b[2J`)))
	}
	// The text is one value of one record, and no part of a name.
	node, err := a.Dig("tcp", "n.node.consul", dns.TypeTXT)
	Must(t, cmp.Or(err, Equal(len(node.Answer), 1)))
	Must(t, Equal(node.Answer[0].(*dns.TXT).Txt, []string{`a=\027[2J\000\013\010Forged: yes`}))
	for _, name := range []string{`\027\010Forged.service.consul`, `a.node.\027\010Forged.consul`} {
		answer, err := a.Dig("tcp", name, dns.TypeA)
		Must(t, err)
		Must(t, Equal(len(answer.Answer), 0))
	}
	isPlain(t, "the log", a.Log())
}

//go:build slow

package access

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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

package access

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAnonymousCallerMayOnlyReadTheCatalog(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t)
	client.RegisterInstance("box", "db", 5432)
	Must(t, client.Put("/v1/kv/secret", "for the administrator").Err)
	for _, path := range []string{"/v1/kv/secret?raw", "/v1/kv/?recurse", "/v1/kv/secret?stale", "/v1/applications", "/v1/agent/self"} {
		Must(t, client.Get(path).Err)
		Must(t, Equal(client.Get(path, Sending("")).Status, http.StatusForbidden))
	}
	Must(t, Equal(client.Put("/v1/kv/secret", "mine", Sending("")).Status, http.StatusForbidden))
	Must(t, Contains(client.As("").Fails(t, "run", "--", "true"), "Permission denied", "queue:submit", "MUSTER_TOKEN"))
	Must(t, Contains(client.Get("/v1/health/service/db", Sending("")).Body, "5432"))
	Must(t, Contains(client.Get("/v1/health/service/db", Sending("wrong")).Body, "ACL not found"))
	Must(t, client.Get("/v1/status/leader", Sending("")).Err)
	answer, err := client.Dig("udp", "db.service.consul.", dns.TypeSRV)
	Must(t, cmp.Or(err, Equal(len(answer.Answer), 1)))

	// The anonymous token's policies come on top, and a denial wins.
	client.Muster("acl", "policy", "create", "-name", "shy", "-rules", `service "db" { policy = "deny" } key "secret" { policy = "read" }`)
	client.Muster("acl", "token", "update", "anonymous", "-policy-name", "shy")
	Must(t, client.Get("/v1/kv/secret", Sending("")).Err)
	Must(t, Equal(client.Get("/v1/health/service/db", Sending("")).Body, "[]"))
	answer, err = client.Dig("udp", "db.service.consul.", dns.TypeSRV)
	Must(t, cmp.Or(err, Equal(answer.Rcode, dns.RcodeNameError)))
}

func TestTokenSeesAndWritesOnlyWhatItsRulesAllow(t *testing.T) {
	t.Parallel()
	server, client := StartKeyed(t, WithoutWork)
	token := client.NewToken("ann", `key_prefix "ann/" { policy = "write" }
key "ann/sealed" { policy = "deny" }
node_prefix "" { policy = "read" }
service "web" { policy = "write" }`)
	secret := token.SecretID
	for _, key := range []string{"ann/sealed", "bob/key"} {
		Must(t, client.Put("/v1/kv/"+key, "x").Err)
	}
	client.RegisterInstance("box", "db", 1)

	Must(t, client.Put("/v1/kv/ann/a", "x", Sending(secret)).Err)
	Must(t, client.Put("/v1/kv/ann/b", "x", Sending(""), "Authorization: Bearer "+secret).Err)
	Must(t, client.Put("/v1/kv/ann/c?token="+secret, "x", Sending("")).Err)
	keys := client.Get("/v1/kv/?keys", Sending(secret))
	Must(t, Equal(keys.Body, `["ann/a","ann/b","ann/c"]`))
	Must(t, Equal(keys.Header.Get("X-Consul-Results-Filtered-By-ACLs"), "true"))
	folders := client.Get("/v1/kv/?keys&separator=/", Sending(secret))
	Must(t, Equal(folders.Body, `["ann/"]`))
	Must(t, Equal(folders.Header.Get("X-Consul-Results-Filtered-By-ACLs"), "true"))
	Must(t, Equal(client.Get("/v1/kv/?keys&separator=/").Body, `["ann/","bob/"]`))
	Must(t, Equal(client.Request(http.MethodDelete, "/v1/kv/ann/?recurse", "", Sending(secret)).Status, http.StatusForbidden))

	for body, want := range map[string]int{
		`"Service": {"Service": "web"}`:                                                  http.StatusOK,
		`"Service": {"Service": "cache"}`:                                                http.StatusForbidden,
		`"Service": {"Service": "web", "ID": "db"}`:                                      http.StatusForbidden,
		`"Service": {"Service": "web"}, "Check": {"Name": "c"}`:                          http.StatusForbidden,
		`"Service": {"Service": "web"}, "Check": {"Name": "c", "ServiceID": "db"}`:       http.StatusForbidden,
		`"Service": {"Service": "web"}, "Check": {"Name": "c", "ServiceID": "web"}`:      http.StatusOK,
		`"Service": {"Service": "web"}, "Address": "127.0.0.9", "SkipNodeUpdate": false`: http.StatusForbidden,
	} {
		if r := client.Put("/v1/catalog/register", `{"Node": "box", "SkipNodeUpdate": true, `+body+`}`, Sending(secret)); r.Status != want {
			t.Errorf("%s: got %d %s, want %d", body, r.Status, r.Body, want)
		}
	}
	Must(t, Equal(client.Get("/v1/catalog/services", Sending(secret)).Body, `{"web":[]}`))

	// A role's policy counts from when it is attached until it is deleted.
	client.Muster("acl", "policy", "create", "-name", "peek", "-rules", `key_prefix "bob/" { policy = "read" } acl = "read"`)
	client.Muster("acl", "role", "create", "-name", "auditor", "-policy-name", "peek")
	client.Muster("acl", "token", "update", token.AccessorID, "-append-role-name", "auditor")
	Must(t, Contains(client.Get("/v1/kv/?keys", Sending(secret)).Body, "ann/a", "bob/key"))
	Must(t, Contains(client.As(secret).OK(t, "acl", "token", "read", token.AccessorID), "<hidden>", "ann, role auditor"))
	client.Muster("acl", "policy", "delete", "peek")
	Must(t, Equal(client.Get("/v1/kv/?keys", Sending(secret)).Body, keys.Body))
	Must(t, Contains(client.As(secret).OK(t, "acl", "token", "read", "-self"), secret))
	Must(t, Contains(client.Refuses("acl", "policy", "create", "-name", "bad", "-rules", `kye "a" { policy = "read" }`), `Did you mean "key"?`))

	if logs := server.Log() + client.Log(); strings.Contains(logs, secret) || strings.Contains(logs, client.Header.Get("X-Consul-Token")) {
		t.Error("a token is in a log")
	}
}

func TestOpenClusterMakesNoTokens(t *testing.T) {
	t.Parallel()
	Must(t, Contains(StartDev(t, WithoutWork).Refuses("acl", "token", "create"), "no key", "muster keygen"))
}

func TestRightsAreCheckedAndSet(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithKeys(Keygen(t)))
	for _, kind := range []string{"policy", "role", "token"} {
		body := func(description string) string {
			if kind == "token" {
				return fmt.Sprintf(`{"Description": %q, "ModifyIndex": 1}`, description)
			}
			return fmt.Sprintf(`{"Name": "web", "Description": %q, "ModifyIndex": 1}`, description)
		}
		var made struct {
			ID, AccessorID string
			ModifyIndex    uint64
		}
		Must(t, a.Put("/v1/acl/"+kind, body("first")).Decode(&made))
		path := "/v1/acl/" + kind + "/" + cmp.Or(made.ID, made.AccessorID)
		atFirst := fmt.Sprint(path, "?cas=", made.ModifyIndex)
		Must(t, cmp.Or(
			Equal(a.Put(path+"?cas=0", body("lost")).Status, http.StatusConflict),
			Equal(a.Put(path+"?cas=soon", body("lost")).Status, http.StatusBadRequest),
			Equal(a.Put(atFirst, body("second")).Status, http.StatusOK),
			Contains(a.Put(atFirst, body("lost")).Body, "index is stale"),
			Contains(a.Get(path).Body, "second"),
			// As in Consul, the index in the body counts for nothing.
			Contains(a.Put(path, body("third")).Body, "third"),
			Equal(a.Request(http.MethodDelete, path, "").Status, http.StatusOK),
			Equal(a.Put(atFirst, body("lost")).Status, http.StatusConflict),
			Equal(a.Get(path).Header.Get("X-Muster-Error"), "not-found"),
		))
	}
}

package access

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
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

func TestRevokedOrExpiredTokenEndsWhatIsOpen(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t, WithoutWork)
	conn := DialGRPC(t, client.GRPCAddr(), nil)
	ctx, cancel := context.WithTimeout(t.Context(), WaitLimit)
	defer cancel()
	client.RegisterInstance("box", "db", 1)
	const rules = `node_prefix "" { policy = "read" } service_prefix "" { policy = "read" }`

	revoked := client.NewToken("revoked", rules)
	watch, err := musterv1.NewCatalogClient(conn).Watch(
		metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+revoked.SecretID), &musterv1.ServiceRequest{Service: "db"})
	Must(t, err)
	first, err := watch.Recv()
	Must(t, cmp.Or(err, Equal(len(first.GetNodes()), 1)))
	blocked := BlockOn(t, client, "/v1/health/service/db?token="+revoked.SecretID)
	client.AwaitBody("/v1/agent/metrics?format=prometheus", "muster_watch_callers 2")
	client.Muster("acl", "token", "delete", revoked.AccessorID)
	_, err = watch.Recv()
	Must(t, Equal(status.Code(err), codes.PermissionDenied))
	Must(t, Equal((<-blocked).Status, http.StatusForbidden))

	// The index is far ahead, so only the expiry can end this read with a refusal.
	brief := client.NewToken("brief", rules, "-expires-ttl=2s")
	Must(t, Contains(client.Get("/v1/health/service/db?index=999999&wait=80s", Sending(brief.SecretID)).Body, "ACL not found"))
}

func TestApplicationsBelongToTheirUsers(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t)
	const submit = `queue "default" { policy = "submit" } service_prefix "team-" { policy = "write" }`
	ann, bob := client.As(client.NewToken("ann", submit).SecretID), client.As(client.NewToken("bob", submit).SecretID)
	boss := client.As(client.NewToken("boss", `queue_prefix "" { policy = "admin" }`).SecretID)
	fleet := func(name string) string {
		return WriteWorkload(t, "fleet %q {\n command = %s\n env = { PASSWORD = \"swordfish\" }\n}", name, IdleStandIn.HCL())
	}
	Must(t, Contains(ann.Fails(t, "apply", fleet("payments")), `'service:write' on "payments"`))
	ann.OK(t, "apply", fleet("team-a"))

	Must(t, Contains(ann.OK(t, "status", "-json", "team-a"), "swordfish", `"User": "ann"`))
	if shown := bob.OK(t, "status", "-json", "team-a"); strings.Contains(shown, "swordfish") {
		t.Errorf("another user sees the environment:\n%s", shown)
	}
	for _, args := range [][]string{{"apply", fleet("team-a")}, {"scale", "team-a", "0"}, {"logs", "team-a"}, {"delete", "team-a"}} {
		Must(t, Contains(bob.Fails(t, args...), `is not of user "ann"`))
	}
	boss.OK(t, "delete", "team-a")
}

func TestOpenClusterMakesNoTokens(t *testing.T) {
	t.Parallel()
	Must(t, Contains(StartDev(t, WithoutWork).Refuses("acl", "token", "create"), "no key", "muster keygen"))
}

func TestOnlyOneOfTwoUsersGetsANameThatBothCreateAtOnce(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t, WithoutWork)
	tokens := []api.Token{client.NewToken("ann", `queue "default" { policy = "submit" }`), client.NewToken("bob", `queue "default" { policy = "submit" }`)}
	for round := range 30 {
		var (
			racing  sync.WaitGroup
			winners atomic.Int32
		)
		for _, token := range tokens {
			racing.Go(func() {
				spec := api.Spec{Kind: api.Job, Name: fmt.Sprint("job-", round), Template: api.Template{Command: []string{token.User}}}
				if _, err := client.API(func(cfg *api.Config) { cfg.Token = token.SecretID }).Apply(t.Context(), spec); err == nil {
					winners.Add(1)
				}
			})
		}
		racing.Wait()
		Must(t, Equal(winners.Load(), 1))
	}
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

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

// sending is the header that carries a token, or none for "".
func sending(secret string) string { return "X-Consul-Token: " + secret }

// newToken makes a policy and a token, both named for the user.
func (a *agent) newToken(user, rules string, flags ...string) (token api.Token) {
	a.t.Helper()
	a.muster("acl", "policy", "create", "-name", user, "-rules", rules)
	created := a.muster(append([]string{"acl", "token", "create", "-json", "-user", user, "-policy-name", user}, flags...)...)
	must(a.t, json.Unmarshal([]byte(created), &token))
	return token
}

func (a *agent) as(secret string) invocation { return a.command("MUSTER_TOKEN=" + secret) }

// startKeyed returns the client of a keyed server, so that calls cross the network.
func startKeyed(t *testing.T, options ...option) (server, client *agent) {
	t.Helper()
	keys := keygen(t)
	servers := startServers(t, 1, withKeys(keys), withoutWork, withFlags("-log-level=trace"))
	return servers[0], startClient(t, servers, append([]option{withKeys(keys), withFlags("-log-level=trace")}, options...)...)
}

func TestAnonymousCallerMayOnlyReadTheCatalog(t *testing.T) {
	t.Parallel()
	_, client := startKeyed(t)
	client.registerInstance("box", "db", 5432)
	must(t, client.put("/v1/kv/secret", "for the administrator").Err)
	for _, path := range []string{"/v1/kv/secret?raw", "/v1/kv/?recurse", "/v1/kv/secret?stale", "/v1/applications", "/v1/agent/self"} {
		must(t, client.get(path).Err)
		must(t, equal(client.get(path, sending("")).Status, http.StatusForbidden))
	}
	must(t, equal(client.put("/v1/kv/secret", "mine", sending("")).Status, http.StatusForbidden))
	must(t, contains(client.as("").fails(t, "run", "--", "true"), "Permission denied", "queue:submit", "MUSTER_TOKEN"))
	must(t, contains(client.get("/v1/health/service/db", sending("")).Body, "5432"))
	must(t, contains(client.get("/v1/health/service/db", sending("wrong")).Body, "ACL not found"))
	must(t, client.get("/v1/status/leader", sending("")).Err)
	answer, err := client.dig("udp", "db.service.consul.", dns.TypeSRV)
	must(t, cmp.Or(err, equal(len(answer.Answer), 1)))

	// The anonymous token's policies come on top, and a denial wins.
	client.muster("acl", "policy", "create", "-name", "shy", "-rules", `service "db" { policy = "deny" } key "secret" { policy = "read" }`)
	client.muster("acl", "token", "update", "anonymous", "-policy-name", "shy")
	must(t, client.get("/v1/kv/secret", sending("")).Err)
	must(t, equal(client.get("/v1/health/service/db", sending("")).Body, "[]"))
	answer, err = client.dig("udp", "db.service.consul.", dns.TypeSRV)
	must(t, cmp.Or(err, equal(answer.Rcode, dns.RcodeNameError)))
}

func TestTokenSeesAndWritesOnlyWhatItsRulesAllow(t *testing.T) {
	t.Parallel()
	server, client := startKeyed(t, withoutWork)
	token := client.newToken("ann", `key_prefix "ann/" { policy = "write" }
key "ann/sealed" { policy = "deny" }
node_prefix "" { policy = "read" }
service "web" { policy = "write" }`)
	secret := token.SecretID
	for _, key := range []string{"ann/sealed", "bob/key"} {
		must(t, client.put("/v1/kv/"+key, "x").Err)
	}
	client.registerInstance("box", "db", 1)

	must(t, client.put("/v1/kv/ann/a", "x", sending(secret)).Err)
	must(t, client.put("/v1/kv/ann/b", "x", sending(""), "Authorization: Bearer "+secret).Err)
	must(t, client.put("/v1/kv/ann/c?token="+secret, "x", sending("")).Err)
	keys := client.get("/v1/kv/?keys", sending(secret))
	must(t, equal(keys.Body, `["ann/a","ann/b","ann/c"]`))
	must(t, equal(keys.Header.Get("X-Consul-Results-Filtered-By-ACLs"), "true"))
	must(t, equal(client.request(http.MethodDelete, "/v1/kv/ann/?recurse", "", sending(secret)).Status, http.StatusForbidden))

	for body, want := range map[string]int{
		`"Service": {"Service": "web"}`:                                                  http.StatusOK,
		`"Service": {"Service": "cache"}`:                                                http.StatusForbidden,
		`"Service": {"Service": "web", "ID": "db"}`:                                      http.StatusForbidden,
		`"Service": {"Service": "web"}, "Check": {"Name": "c"}`:                          http.StatusForbidden,
		`"Service": {"Service": "web"}, "Check": {"Name": "c", "ServiceID": "db"}`:       http.StatusForbidden,
		`"Service": {"Service": "web"}, "Check": {"Name": "c", "ServiceID": "web"}`:      http.StatusOK,
		`"Service": {"Service": "web"}, "Address": "127.0.0.9", "SkipNodeUpdate": false`: http.StatusForbidden,
	} {
		if r := client.put("/v1/catalog/register", `{"Node": "box", "SkipNodeUpdate": true, `+body+`}`, sending(secret)); r.Status != want {
			t.Errorf("%s: got %d %s, want %d", body, r.Status, r.Body, want)
		}
	}
	must(t, equal(client.get("/v1/catalog/services", sending(secret)).Body, `{"web":[]}`))

	// A role's policy counts from when it is attached until it is deleted.
	client.muster("acl", "policy", "create", "-name", "peek", "-rules", `key_prefix "bob/" { policy = "read" } acl = "read"`)
	client.muster("acl", "role", "create", "-name", "auditor", "-policy-name", "peek")
	client.muster("acl", "token", "update", token.AccessorID, "-append-role-name", "auditor")
	must(t, contains(client.get("/v1/kv/?keys", sending(secret)).Body, "ann/a", "bob/key"))
	must(t, contains(client.as(secret).ok(t, "acl", "token", "read", token.AccessorID), "<hidden>", "ann, role auditor"))
	client.muster("acl", "policy", "delete", "peek")
	must(t, equal(client.get("/v1/kv/?keys", sending(secret)).Body, keys.Body))
	must(t, contains(client.as(secret).ok(t, "acl", "token", "read", "-self"), secret))
	must(t, contains(client.refuses("acl", "policy", "create", "-name", "bad", "-rules", `kye "a" { policy = "read" }`), `Did you mean "key"?`))

	if logs := server.log() + client.log(); strings.Contains(logs, secret) || strings.Contains(logs, client.Header.Get("X-Consul-Token")) {
		t.Error("a token is in a log")
	}
}

func TestRevokedOrExpiredTokenEndsWhatIsOpen(t *testing.T) {
	t.Parallel()
	_, client := startKeyed(t, withoutWork)
	conn, err := grpc.NewClient(client.grpcAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	client.registerInstance("box", "db", 1)
	const rules = `node_prefix "" { policy = "read" } service_prefix "" { policy = "read" }`

	revoked := client.newToken("revoked", rules)
	watch, err := musterv1.NewCatalogClient(conn).Watch(
		metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+revoked.SecretID), &musterv1.ServiceRequest{Service: "db"})
	must(t, err)
	first, err := watch.Recv()
	must(t, cmp.Or(err, equal(len(first.GetNodes()), 1)))
	blocked := blockOn(t, client, "/v1/health/service/db?token="+revoked.SecretID)
	eventually(t, "both reads to block", func() error {
		return contains(client.get("/v1/agent/metrics?format=prometheus").Body, "muster_watch_callers 2")
	})
	client.muster("acl", "token", "delete", revoked.AccessorID)
	_, err = watch.Recv()
	must(t, equal(status.Code(err), codes.PermissionDenied))
	must(t, equal((<-blocked).Status, http.StatusForbidden))

	// The index is far ahead, so only the expiry can end this read with a refusal.
	brief := client.newToken("brief", rules, "-expires-ttl=2s")
	must(t, contains(client.get("/v1/health/service/db?index=999999&wait=80s", sending(brief.SecretID)).Body, "ACL not found"))
}

func TestApplicationsBelongToTheirUsers(t *testing.T) {
	t.Parallel()
	_, client := startKeyed(t)
	const submit = `queue "default" { policy = "submit" } service_prefix "team-" { policy = "write" }`
	ann, bob := client.as(client.newToken("ann", submit).SecretID), client.as(client.newToken("bob", submit).SecretID)
	boss := client.as(client.newToken("boss", `queue_prefix "" { policy = "admin" }`).SecretID)
	fleet := func(name string) string {
		return writeWorkload(t, "fleet %q {\n command = %s\n env = { PASSWORD = \"swordfish\" }\n}", name, idleStandIn.hcl())
	}
	must(t, contains(ann.fails(t, "apply", fleet("payments")), `'service:write' on "payments"`))
	ann.ok(t, "apply", fleet("team-a"))

	must(t, contains(ann.ok(t, "status", "-json", "team-a"), "swordfish", `"User": "ann"`))
	if shown := bob.ok(t, "status", "-json", "team-a"); strings.Contains(shown, "swordfish") {
		t.Errorf("another user sees the environment:\n%s", shown)
	}
	for _, args := range [][]string{{"apply", fleet("team-a")}, {"scale", "team-a", "0"}, {"logs", "team-a"}, {"delete", "team-a"}} {
		must(t, contains(bob.fails(t, args...), `is not of user "ann"`))
	}
	boss.ok(t, "delete", "team-a")
}

func TestOpenClusterMakesNoTokens(t *testing.T) {
	t.Parallel()
	must(t, contains(startDev(t, withoutWork).refuses("acl", "token", "create"), "no key", "muster keygen"))
}

func TestOnlyOneOfTwoUsersGetsANameThatBothCreateAtOnce(t *testing.T) {
	t.Parallel()
	_, client := startKeyed(t, withoutWork)
	tokens := []api.Token{client.newToken("ann", `queue "default" { policy = "submit" }`), client.newToken("bob", `queue "default" { policy = "submit" }`)}
	for round := range 30 {
		var (
			racing  sync.WaitGroup
			winners atomic.Int32
		)
		for _, token := range tokens {
			racing.Go(func() {
				spec := api.Spec{Kind: api.Job, Name: fmt.Sprint("job-", round), Template: api.Template{Command: []string{token.User}}}
				if _, err := client.api(func(cfg *api.Config) { cfg.Token = token.SecretID }).Apply(t.Context(), spec); err == nil {
					winners.Add(1)
				}
			})
		}
		racing.Wait()
		must(t, equal(winners.Load(), 1))
	}
}

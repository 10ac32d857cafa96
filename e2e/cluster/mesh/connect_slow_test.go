//go:build slow

package mesh

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func consulClient(t *testing.T, a *Agent, token string) *consul.Client {
	client, err := consul.NewClient(&consul.Config{Address: a.HTTPAddr(), Token: token})
	Must(t, err)
	return client
}

func refusedWith(err error, part string) error { return Contains(fmt.Sprint(err), part) }

func TestConsulsClientManagesIntentions(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	as := func(user, rules string) *consul.Client { return consulClient(t, a, a.NewToken(user, rules).SecretID) }
	admin := as("admin", `service_prefix "" { policy = "write" intentions = "write" }`)
	connect := admin.Connect()
	allowed := func(source, destination string) bool {
		is, _, err := connect.IntentionCheck(&consul.IntentionCheck{Source: source, Destination: destination}, nil)
		Must(t, err)
		return is
	}
	Must(t, Equal(allowed("web", "db"), false))
	// Each comes before the last, and says the opposite.
	for i, pair := range [][2]string{{"*", "*"}, {"web", "*"}, {"*", "db"}, {"web", "DB"}} {
		action := []consul.IntentionAction{"allow", "deny"}[i%2]
		_, err := connect.IntentionUpsert(&consul.Intention{SourceName: pair[0], DestinationNS: "default", DestinationName: pair[1], Action: action}, nil)
		Must(t, cmp.Or(err, Equal(allowed("web", "db"), i%2 == 0)))
	}
	matches, _, err := connect.IntentionMatch(&consul.IntentionMatch{By: "destination", Names: []string{"db", "cache"}}, nil)
	Must(t, cmp.Or(err, Equal(fmt.Sprint(matches), "map[cache:[web => * (deny) * => * (allow)] db:[web => db (deny) * => db (allow) web => * (deny) * => * (allow)]]")))

	created := &consul.Intention{SourceName: "api", DestinationName: "db", Action: "allow", Meta: map[string]string{"k": "v"}}
	id, _, err := connect.IntentionCreate(created, nil) //nolint:staticcheck // old clients use it
	Must(t, err)
	_, _, err = connect.IntentionCreate(created, nil) //nolint:staticcheck // likewise
	Must(t, refusedWith(err, "duplicate intention"))
	read, _, err := connect.IntentionGet(id, nil) //nolint:staticcheck // likewise
	Must(t, cmp.Or(err, Equal(read.Precedence, 9), Equal(read.Meta, created.Meta)))
	read.SourceName = "mobile"
	_, err = connect.IntentionUpdate(read, nil) //nolint:staticcheck // likewise
	Must(t, err)
	moved, _, err := connect.IntentionGetExact("mobile", "db", nil)
	Must(t, cmp.Or(err, Equal(moved.ID, id), Contains(a.Refuses("intention", "delete", "api", "db"), "not found")))
	_, err = connect.IntentionUpsert(&consul.Intention{SourceName: "a", DestinationName: "b", Permissions: []*consul.IntentionPermission{{Action: "allow"}}}, nil)
	Must(t, refusedWith(err, "carries TCP"))

	owner, keeper := as("owner", `service "db" { policy = "write" }`), as("keeper", `service "db" { policy = "read" intentions = "write" }`)
	_, err = owner.Connect().IntentionDeleteExact("web", "db", nil)
	Must(t, refusedWith(err, "'intentions:write'"))
	_, err = keeper.Connect().IntentionDeleteExact("web", "*", nil)
	Must(t, refusedWith(err, "on every service"))
	_, err = keeper.Connect().IntentionDeleteExact("web", "db", nil)
	Must(t, err)
	visible, _, err := as("cache", `service "cache" { policy = "read" }`).Connect().Intentions(nil)
	Must(t, cmp.Or(err, Equal(fmt.Sprint(visible), "[web => * (deny) * => * (allow)]")))
	Must(t, Contains(a.Refuses("acl", "policy", "create", "-name", "p", "-rules", `service "db" { policy = "read" intentions = "wirte" }`), `"write"`))
	Must(t, Contains(a.Muster("audit", "-action", "intention"), "keeper", "from web"))

	leaf, _, err := admin.Agent().ConnectCALeaf("web", nil)
	Must(t, err)
	for uri, want := range map[string]bool{leaf.ServiceURI: true, "spiffe://other.consul/ns/default/dc/dc1/svc/web": false} {
		answer, err := owner.Agent().ConnectAuthorize(&consul.AgentAuthorizeParams{Target: "db", ClientCertURI: uri})
		Must(t, cmp.Or(err, Equal(answer.Authorized, want)))
	}
	_, err = keeper.Agent().ConnectAuthorize(&consul.AgentAuthorizeParams{Target: "db", ClientCertURI: leaf.ServiceURI})
	Must(t, refusedWith(err, "'service:write'"))
}

func trusts(root string, leaf *consul.LeafCert) error {
	pair, err := tls.X509KeyPair([]byte(leaf.CertPEM), []byte(leaf.PrivateKeyPEM))
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(root))
	options.Intermediates.AppendCertsFromPEM([]byte(leaf.CertPEM))
	_, err = pair.Leaf.Verify(options)
	return err
}

func TestCertificatesFollowARotationAndOutlastARestore(t *testing.T) {
	t.Parallel()
	server, a := StartKeyed(t)
	web := consulClient(t, a, a.NewToken("web", `service "web" { policy = "write" }`).SecretID).Agent()
	_, _, err := web.ConnectCALeaf("db", nil)
	Must(t, refusedWith(err, "'service:write'"))
	before, _, err := web.ConnectCARoots(&consul.QueryOptions{AllowStale: true})
	Must(t, err)
	first, meta, err := web.ConnectCALeaf("web", nil)
	oldRoot := before.Roots[0].RootCertPEM
	Must(t, cmp.Or(err, trusts(oldRoot, first), Equal(first.ServiceURI, "spiffe://"+before.TrustDomain+"/ns/default/dc/dc1/svc/web")))
	Must(t, Equal(time.Until(first.ValidBefore).Round(time.Hour), 72*time.Hour))
	same, _, err := web.ConnectCALeaf("web", &consul.QueryOptions{WaitIndex: meta.LastIndex, WaitTime: 100 * time.Millisecond})
	Must(t, cmp.Or(err, Equal(same.SerialNumber, first.SerialNumber)))
	snapshot := a.SaveSnapshot()

	renewed := make(chan *consul.LeafCert)
	go func() {
		leaf, _, _ := web.ConnectCALeaf("web", &consul.QueryOptions{WaitIndex: meta.LastIndex})
		renewed <- cmp.Or(leaf, first)
	}()
	a.Muster("mesh", "rotate")
	second := <-renewed
	after, _, err := web.ConnectCARoots(nil)
	Must(t, cmp.Or(err, Equal(len(after.Roots), 2), trusts(oldRoot, second), trusts(after.Roots[1].RootCertPEM, second)))

	a.Muster("mesh", "rotate", "-drop-old")
	a.Muster("snapshot", "restore", snapshot)
	last, _, err := web.ConnectCARoots(nil)
	Must(t, cmp.Or(err, Equal(len(last.Roots), 1), Equal(trusts(last.Roots[0].RootCertPEM, first) != nil, true)))
	third, _, err := web.ConnectCALeaf("web", nil)
	Must(t, cmp.Or(err, trusts(last.Roots[0].RootCertPEM, third)))

	Must(t, cmp.Or(Equal(a.Get("/v1/secrets").Body, "[]"), Equal(a.Get("/v1/secret/.connect-ca").Status, http.StatusBadRequest)))
	Must(t, Equal(a.Request(http.MethodDelete, "/v1/secret/.connect-ca", "").Status, http.StatusBadRequest))
	thief := WriteWorkload(t, "job \"j\" {\ncommand = [\"true\"]\npolicies = [\"global-management\"]\ntemplate \"k\" { content = %q }\n}", `{{ secret ".connect-ca" }}`)
	Must(t, Contains(a.Refuses("apply", thief), "cannot name a secret"))
	Must(t, Equal(strings.Contains(ReadText(server.DataDir+"/raft/raft.db"), "PRIVATE KEY"), false))
	server.Kill()
	held, _, err := web.ConnectCALeaf("web", nil)
	Must(t, cmp.Or(err, Equal(held.SerialNumber, third.SerialNumber)))
}

func TestWhoMayJoinTheMeshAndWhatPlanSays(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t)
	job := WriteWorkload(t, "job \"web\" {\ncommand = [\"true\"]\nupstream \"db\" {}\n}")
	Must(t, Contains(a.As(a.NewToken("bob", `queue "default" { policy = "submit" }`).SecretID).Fails(t, "apply", job), `'service:write' on "web"`))
	Must(t, Contains(a.Try("plan", job).String(), `there is no fleet or service named "db"`))
	db := func(port string) string {
		return WriteWorkload(t, "fleet \"db\" {\ncommand = [\"true\"]\nport \"sql\" {\n%s\n}\n}", port)
	}
	Must(t, Contains(a.Try("plan", job, db(`allow = ["app"]`)).String(), `web is denied by db; to allow it, add "web" to allow`))
	a.Muster("intention", "create", "-deny", "app", "db")
	for port, refusal := range map[string]string{
		`allow = ["app"]`: "contradicts the intention app => db (deny)", `allow = []`: "it is empty", `allow = ["app-*"]`: `"*" alone`,
		"allow = [\"a\"]\nprotocol = \"udp\"": "single TCP ports", "allow = [\"a\"]\n}\nport \"b\" {\nallow = [\"b\"]": "give both the same list",
		"allow = [\"a\"]\nto = 1\n}\nport \"b\" {\nto = 1": "the same number",
	} {
		Must(t, Contains(a.Refuses("plan", db(port)), refusal))
	}
}

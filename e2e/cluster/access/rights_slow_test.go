//go:build slow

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

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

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

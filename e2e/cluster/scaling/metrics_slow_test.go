//go:build slow

package scaling

import (
	"cmp"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestMetricsAndHistoryShowOnlyWhatTheCallerMayRead(t *testing.T) {
	t.Parallel()
	server, client := StartKeyed(t)
	server.Muster("apply", WriteWorkload(t, `queue "ours" {}
queue "theirs" {}
fleet "shop" {
  queue   = "ours"
  command = %s
}
fleet "vault" {
  queue   = "theirs"
  command = %[1]s
}`, IdleStandIn.HCL()))
	ours := Sending(server.NewToken("ada", `agent_prefix "" { policy = "read" }
queue "ours" { policy = "read" }`).SecretID)
	const route = "/v1/agent/metrics?format=prometheus&containers"
	Must(t, Contains(server.Get(route).Body, `application="shop"`, `application="vault"`, `muster_node_silent{node="`+client.Name))
	seen := server.Get(route, ours).Body + client.Get(route, ours).Body
	Must(t, Contains(seen, `muster_application_containers{application="shop"`, "muster_raft_leader 1"))
	for _, hidden := range []string{"vault", "theirs", client.Name} {
		Must(t, Equal(strings.Contains(seen, hidden), false))
	}
	Must(t, Equal(client.Get("/v1/application/vault/history", ours).Status, http.StatusForbidden))

	_, before, err := server.API().Application(t.Context(), "shop", api.Query{})
	Must(t, err)
	var points []api.UsagePoint
	Eventually(t, "a point of history", func() error {
		if err := client.Get("/v1/application/shop/history", ours).Decode(&points); err != nil || len(points) == 0 {
			return cmp.Or(err, errors.New("there is none"))
		}
		return Equal(points[len(points)-1].Ready, 1)
	})
	_, after, err := server.API().Application(t.Context(), "shop", api.Query{})
	Must(t, cmp.Or(err, Equal(after, before)))
}

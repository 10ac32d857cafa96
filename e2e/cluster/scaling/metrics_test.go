package scaling

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestMetricsCountClaimsByEveryRouteAndRestartsByCause(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	a.Muster("apply", WitnessFleet(t, "arena", 2, Updating()))
	a.Try("apply", WriteWorkload(t, `job "oven" {
  count   = 2
  command = %s
}`, FlakyStandIn.HCL("0")))
	const agones = `{"gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": "arena"}}]}`
	a.Claim("arena", api.ClaimRequest{})
	Must(t, a.Request(http.MethodPost, "/gameserverallocation", agones).Err)
	_, err := a.API().Claim(t.Context(), "arena", api.ClaimRequest{})
	Must(t, cmp.Or(Equal(api.CodeOf(err), api.NoneFree), Equal(a.Request(http.MethodPost, "/gameserverallocation", agones).Status, http.StatusTooManyRequests)))
	Must(t, Equal(a.Put("/v1/fleet/nowhere/claim", "").Status, http.StatusNotFound))
	a.Muster("apply", WitnessFleet(t, "lobby", 1, Updating()))
	a.Muster("restart", "lobby")

	a.AwaitMetrics(
		`muster_claims_total{application="arena",queue="default",result="granted"} 2`,
		`muster_claims_total{application="arena",queue="default",result="none_free"} 2`,
		`muster_claims_total{application="",queue="",result="failed"} 1`,
		`muster_claim_seconds_count{application="arena",queue="default"} 2`,
		`muster_http_requests_total{failure="none-free",route="POST /gameserverallocation"} 1`,
		`muster_application_containers{application="arena",queue="default",state="claimed"} 2`,
		`muster_application_containers{application="arena",queue="default",state="free"} 0`,

		`muster_application_restarts_total{application="oven",cause="failed",queue="default"} 1`,
		`muster_application_restarts_total{application="lobby",cause="failed",queue="default"} 0`,
		`muster_application_rollouts_total{application="lobby",queue="default",result="begun"} 1`,
		`muster_application_rollouts_total{application="lobby",queue="default",result="finished"} 1`,
		`muster_queue_cpu_cores{kind="guarantee",queue="default"} 4`,
		`muster_node_cpu_cores{kind="offered",node="{NODE}"} 4`,
	)
}

package work

import (
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestWhyAJobFailed(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Refuses("apply", WriteWorkload(t, `
job "bake" {
  command     = %s
  count       = 4
  parallelism = 2
  retries     = 2
  retry_delay = "10ms"
}
job "slow" {
  command    = %s
  time_limit = "100ms"
}`, FlakyStandIn.HCL("1"), IdleStandIn.HCL()))
	Must(t, Contains(dev.Muster("why", "bake"), "job bake: failed", "exit status 1", "stdout | index 1 starts", "stderr | the oven is cold"))
	results, _, err := dev.API().Results(t.Context(), "bake", api.Query{})
	Must(t, err)
	Must(t, Equal(results, []api.Result{
		{State: api.StateSucceeded},
		{First: 1, Last: 1, State: api.StateFailed, Failures: 3, Exit: &api.Exit{Code: 1}},
		{First: 2, Last: 3, State: api.StateSucceeded},
	}))
	Must(t, Contains(dev.Muster("why", "slow"), "job slow: failed", "time limit of 100ms"))
	Eventually(t, "the slow container's end", func() error { return Equal(dev.Phases("slow"), map[api.Phase]int{api.PhaseFailed: 1}) })
}

func TestPlacementFollowsWhatANodeOffers(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-node-meta=zone:east", "-resource=gpu:1"))
	dev.Muster("apply", "-detach", WriteWorkload(t, `
fleet "logs" {
  command    = %[1]s
  every_node = true
  constraint "zone" { in = ["east"] }
}
fleet "train" {
  command   = %[1]s
  count     = 2
  resources = { gpu = 1 }
}
job "huge" {
  command = %[1]s
  cpu     = 1000
}`, IdleStandIn.HCL()))
	dev.AwaitReady("logs", 1)
	dev.AwaitReady("train", 1)
	Must(t, Contains(dev.Muster("why", "train"), "1 of 2 waiting", "too little gpu"))
	Must(t, Contains(dev.Muster("why", "huge"), "no node could ever take it"))
}

package work

import (
	"fmt"
	"strings"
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

func TestScheduleGoesOnAcrossAFailover(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	Must(t, Contains(client.Muster("apply", WriteWorkload(t, "job \"tick\" {\ncommand = %s\nschedule = \"*/2 * * * * ?\"\n}", FlakyStandIn.HCL("none"))), "next runs at"))
	var app *api.Application
	awaitAttempt := func(n int) {
		Eventually(t, fmt.Sprint("attempt ", n), func() error {
			latest, _, err := client.API().Application(t.Context(), "tick", api.Query{})
			if err != nil || latest.Attempt < n {
				return fmt.Errorf("%+v, %w", latest, err)
			}
			app = latest
			return nil
		})
	}
	awaitAttempt(2)
	LeaderOf(t, servers...).Kill()
	awaitAttempt(app.Attempt + 2)

	fired := map[int64]bool{}
	for _, event := range app.Events {
		if slot := event.Time.Unix() / 2; strings.Contains(event.Message, "on schedule") {
			if fired[slot] {
				t.Errorf("it ran twice for one time: %+v", app.Events)
			}
			fired[slot] = true
		}
	}
	// The events reach back at least to the two runs that were awaited last.
	if len(fired) < 2 {
		t.Errorf("%d of the events tell of a run on schedule: %+v", len(fired), app.Events)
	}
}

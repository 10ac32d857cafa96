package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// flakyStandIn fails if its index is its argument.
var flakyStandIn = declareStandIn("flaky", func(args []string) error {
	if fmt.Println("index", os.Getenv("MUSTER_INDEX"), "starts"); args[0] == os.Getenv("MUSTER_INDEX") {
		return errors.New("the oven is cold")
	}
	return nil
})

func TestWhyAJobFailed(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.refuses("apply", writeWorkload(t, `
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
}`, flakyStandIn.hcl("1"), idleStandIn.hcl()))
	must(t, contains(dev.muster("why", "bake"), "job bake: failed", "exit status 1", "stdout | index 1 starts", "stderr | the oven is cold"))
	results, _, err := dev.api().Results(t.Context(), "bake", api.Query{})
	must(t, err)
	must(t, equal(results, []api.Result{
		{State: api.StateSucceeded},
		{First: 1, Last: 1, State: api.StateFailed, Failures: 3, Exit: &api.Exit{Code: 1}},
		{First: 2, Last: 3, State: api.StateSucceeded},
	}))
	must(t, contains(dev.muster("why", "slow"), "job slow: failed", "time limit of 100ms"))
	eventually(t, "the slow container's end", func() error { return equal(dev.phases("slow"), map[api.Phase]int{api.PhaseFailed: 1}) })
}

func TestPlacementFollowsWhatANodeOffers(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withFlags("-node-meta=zone:east", "-resource=gpu:1"))
	dev.muster("apply", "-detach", writeWorkload(t, `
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
}`, idleStandIn.hcl()))
	dev.awaitReady("logs", 1)
	dev.awaitReady("train", 1)
	must(t, contains(dev.muster("why", "train"), "1 of 2 waiting", "too little gpu"))
	must(t, contains(dev.muster("why", "huge"), "no node could ever take it"))
}

func TestScheduleGoesOnAcrossAFailover(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers)
	must(t, contains(client.muster("apply", writeWorkload(t, "job \"tick\" {\ncommand = %s\nschedule = \"*/2 * * * * ?\"\n}", flakyStandIn.hcl("none"))), "next runs at"))
	var app *api.Application
	awaitAttempt := func(n int) {
		eventually(t, fmt.Sprint("attempt ", n), func() error {
			latest, _, err := client.api().Application(t.Context(), "tick", api.Query{})
			if err != nil || latest.Attempt < n {
				return fmt.Errorf("%+v, %w", latest, err)
			}
			app = latest
			return nil
		})
	}
	awaitAttempt(2)
	leaderOf(t, servers...).kill()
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

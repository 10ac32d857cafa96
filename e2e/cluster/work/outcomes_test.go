package work

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRunFailsIfItHasLostOutput(t *testing.T) {
	t.Parallel()
	dev, done := StartDev(t), filepath.Join(OpenDir(t, Sandbox(t), "run"), "done")
	shell := dev.Command()
	shell.Binary = "bash"
	// The reader waits until all has been written.
	r := shell.Run(t, "-o", "pipefail", "-c", `"$0" run -log-limit 1MiB -- sh -c "head -c 8000000 /dev/zero; touch $1" | { until [ -e $1 ]; do sleep 0.05; done; wc -c; }`, MusterBinary, done)
	Must(t, Equal(r.Code, 125))
	Must(t, Contains(r.Stderr, "raise -log-limit"))
}

func TestAWaitFailsWhenAnotherCallOvertakesIt(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	begin := func(name, text string) *Process {
		p := dev.Background("apply", WriteWorkload(t, "%s", text))
		p.AwaitOutput(name + ": created")
		return p
	}
	fails := func(p *Process, why string) {
		t.Helper()
		r := p.Wait()
		Must(t, Equal(r.Code, 1))
		Must(t, Contains(r.Stderr, why))
	}
	first := begin("cook", `job "cook" { command = ["sleep", "600"] }`)
	Must(t, Contains(dev.Muster("apply", WriteWorkload(t, `job "cook" { command = ["true"] }`)), "1 of 1 succeeded"))
	fails(first, "job cook: it was superseded")

	first = begin("wide", "fleet \"wide\" {\ncommand = [\"sleep\", \"600\"]\ncount = 2\ncpu = 500\n}")
	dev.Muster("scale", "wide", "0")
	fails(first, "superseded by a later change, and is at revision 1 with a count of 0")

	failing := WriteWorkload(t, `job "burn" { command = ["false"] }`)
	dev.Refuses("apply", failing)
	Must(t, Contains(dev.Refuses("apply", failing), "`muster restart burn` begins another"))
}

func TestReleaseTakesOnlyAClaimsID(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "pool" { command = %s }`, IdleStandIn.HCL()))
	id := dev.AwaitReady("pool", 1)[0].ID
	claim := dev.Claim("pool", api.ClaimRequest{})
	Must(t, Contains(dev.Refuses("release", id), "is not the ID of a claim"))
	Must(t, Contains(dev.Muster("release", claim.ClaimID), "released"))
}

func TestAPercentageBufferSurvivesARollout(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	release := func(version string) string {
		return WriteWorkload(t, `fleet "arena" {
			command = ["sleep", %q]
			buffer {
				ready        = "50%%"
				shrink_after = "0s"
			}
			%s
		}`, "60"+version, Updating())
	}
	dev.Muster("apply", release("1"))
	for range 3 {
		dev.Claim("arena", api.ClaimRequest{Wait: api.Duration(WaitLimit)})
	}
	dev.Muster("apply", release("2"))
	Eventually(t, "a free server for each match", func() error {
		return Contains(strings.SplitN(dev.Muster("status", "arena"), "\n", 2)[0], "ready, 3 of 3 ready, 3 claimed, 3 draining")
	})
}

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
	bake, _, err := dev.API().Application(t.Context(), "bake", api.Query{})
	Must(t, err)
	Must(t, Equal(results, []api.Result{
		{State: api.StateSucceeded},
		{First: 1, Last: 1, State: api.StateFailed, Failures: 3, Exit: &api.Exit{Code: 1}, LastFailed: bake.LastFailed},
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
	Must(t, Contains(dev.Muster("why", "train"), "1 of 2 waiting", "each needs 1 gpu", "0 free on 1 node"))
	Must(t, Contains(dev.Muster("why", "huge"), "no node could ever take it"))
}

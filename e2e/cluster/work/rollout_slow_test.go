//go:build slow

package work

import (
	"fmt"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRollingUpdateRestartAndRollback(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	first, second := WebFleet(t, WebStandIn, "1", "count = 2", Updating()), WebFleet(t, WebStandIn, "2", "count = 2", Updating())
	Must(t, Contains(dev.Muster("plan", first), "fleet web: would be created; 2 to start"))
	Must(t, Contains(dev.Refuses("status", "web"), "there is no fleet"))
	dev.Muster("apply", first)
	Must(t, Contains(dev.Refuses("rollback", "web"), "no earlier revision"))
	Must(t, Contains(dev.Refuses("pause", "web"), "no rollout to pause"))

	Must(t, Contains(dev.Muster("plan", second), "2 to replace (rolling)", `env.VERSION: "1" -> "2"  (restarts)`))
	dev.Muster("apply", second)
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 2)), []int{2, 2}))
	dev.Muster("restart", "-wait", "web")
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 2)), []int{3, 3}))
	Must(t, Equal(dev.Muster("plan", second), "fleet web: unchanged\n"))

	Must(t, Contains(dev.Refuses("rollback", "-to", "9", "web"), "one of [2 1], not to 9"))
	Must(t, Contains(dev.Muster("rollback", "-wait", "web"), "rolling back to revision 1, as revision 4"))
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 2)), []int{4, 4}))
	Must(t, Equal(dev.Muster("plan", first), "fleet web: unchanged\n"))
	Must(t, Contains(dev.Muster("revisions", "web"), "restart", "rollback to 1"))
}

func TestChangeThatNeedsNoRestartCausesNone(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-node-meta", "zone:a"))
	dev.Muster("apply", WebFleet(t, WebStandIn, "1"))
	before := dev.AwaitReady("web", 1)
	changed := WebFleet(t, WebStandIn, "1", `tags = ["new"]`, `grace = "1s"`, `labels = { team = "edge" }`, `constraint "zone" { in = ["a"] }`, Updating(`strategy = "recreate"`))
	Must(t, Contains(dev.Muster("plan", changed), "nothing restarts", `tags: (none) -> ["new"]`, "grace: 10s -> 1s", `constraint.zone.in: (none) -> ["a"]`))
	dev.Muster("apply", changed)
	Must(t, Equal(ProcessesOf(dev.AwaitReady("web", 1)), ProcessesOf(before)))
	Must(t, Contains(dev.Get("/v1/health/service/web?passing&tag=new").Body, before[0].ID))
	Must(t, Contains(dev.Muster("status", "web"), "team=edge", "of 256 MiB"))
}

func TestRevisionThatNeverBecomesReadyRollsBack(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	update := Updating(`deadline = "1s"`)
	dev.Muster("apply", WebFleet(t, WebStandIn, "1", "count = 2", update))
	before, addresses := dev.AwaitReady("web", 2), dev.AwaitPassing("web", 2)
	listed := dev.Get("/v1/health/service/web").Index()

	Must(t, Contains(dev.Refuses("apply", WebFleet(t, IdleStandIn, "2", "count = 2", update)), "revision 2 was rolled back to 1", "no new container became ready in 1s"))
	after := dev.AwaitReady("web", 2)
	Must(t, Equal(ProcessesOf(after), ProcessesOf(before)))
	Must(t, Equal(dev.Get("/v1/health/service/web").Index(), listed)) // so the catalog gave the old ones throughout
	ExpectServing(t, addresses, after)
	Must(t, Contains(dev.Muster("why", "web"), "rolled back"))
	Must(t, Contains(dev.Muster("revisions", "web"), "its rollout never finished"))
}

func TestCanaryWaitsForPromotion(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	canary := Updating(`strategy = "canary"`)
	dev.Muster("apply", WebFleet(t, WebStandIn, "1", "count = 3", canary))
	Must(t, Contains(dev.Muster("apply", WebFleet(t, WebStandIn, "2", "count = 3", canary)), "muster promote web"))
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 3)), []int{1, 1, 2}))
	dev.Muster("pause", "web")
	Must(t, Contains(dev.Muster("status", "web"), "fleet web: paused"))
	Must(t, Contains(dev.Muster("resume", "-wait", "web"), "muster promote web"))
	dev.Muster("promote", "-wait", "web")
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 3)), []int{2, 2, 2}))
}

func TestBufferSizesAFleet(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	for _, ready := range []int{3, 1} {
		dev.Muster("apply", WebFleet(t, WebStandIn, "1", fmt.Sprintf("buffer { ready = %d }", ready)))
		dev.AwaitReady("web", ready)
	}
	Must(t, Contains(dev.Refuses("scale", "web", "2"), "sized by its claims"))
}

func TestRestartRunsAJobAgain(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	const job = `job "once" {
  command = [%q, "version"]
  grace   = %q
}`
	dev.Muster("apply", WriteWorkload(t, job, MusterBinary, "10s"))
	dev.Muster("apply", WriteWorkload(t, job, MusterBinary, "1s"))
	Must(t, Equal(dev.Phases("once"), map[api.Phase]int{api.PhaseSucceeded: 1}))
	Must(t, Contains(dev.Muster("restart", "-wait", "once"), "began attempt 2"))
	Must(t, Equal(dev.Phases("once"), map[api.Phase]int{api.PhaseSucceeded: 2}))
	Must(t, Contains(dev.Refuses("rollback", "once"), "not a fleet"))
}

func TestRollbackSkipsARevisionThatWasOvertaken(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	version := func(command, v string) string {
		return WriteWorkload(t, "fleet \"web\" {\n command = %s\n env = { V = %q }\n shutdown_delay = \"0s\"\n port \"http\" {}\n check \"up\" { http = \"/\" }\n}", command, v)
	}
	dev.Muster("apply", version(WebStandIn.HCL(), "1"))
	dev.Muster("apply", "-detach", version(IdleStandIn.HCL(), "2"))
	dev.Muster("apply", version(WebStandIn.HCL(), "3"))
	dev.Muster("rollback", "web")
	Must(t, Contains(dev.Muster("revisions", "web"), "rollback to 1"))
}

package work

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"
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

func TestRecreateStartsNoneUntilAllHaveEnded(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	for _, version := range []string{"1", "2"} {
		dev.Muster("apply", WebFleet(t, WebStandIn, version, "count = 2", Updating(`strategy = "recreate"`)))
	}
	all, err := dev.Containers("web")
	Must(t, cmp.Or(err, Equal(RevisionsOf(all), []int{1, 1, 2, 2})))
	for _, old := range all[:2] {
		Must(t, Equal(old.Ended() && old.ModifyIndex < all[2].CreateIndex, true))
	}
}

func TestInPlaceKeepsNodeAndPorts(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	places := func(version string) map[string]int {
		dev.Muster("apply", WebFleet(t, WebStandIn, version, "count = 2", Updating(`strategy = "in_place"`)))
		ready, ports := dev.AwaitReady("web", 2), map[string]int{}
		ExpectServing(t, dev.AwaitPassing("web", 2), ready)
		for _, c := range ready {
			name, _, _ := strings.Cut(c.ID, ".")
			ports[fmt.Sprint(name, " ", c.Index)] = c.Ports["http"]
		}
		return ports
	}
	Must(t, Equal(places("1"), places("2")))
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 2)), []int{2, 2}))
}

func TestFleetWithNoSpareRoomSaysWhatToSet(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	const port = `port "http" { static = 18080 }`
	dev.Muster("apply", WebFleet(t, WebStandIn, "1", port))
	dev.Muster("apply", "-detach", WebFleet(t, WebStandIn, "2", port))
	Eventually(t, "the advice", func() error {
		return Contains(dev.Muster("why", "web"), "with the static port taken", "set update { unavailable = 1 }")
	})
	dev.Muster("apply", WebFleet(t, WebStandIn, "2", port, Updating("unavailable = 1")))
	Must(t, Equal(RevisionsOf(dev.AwaitReady("web", 1)), []int{2}))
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

func TestPlanHidesValuesFromKV(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	file := WebFleet(t, WebStandIn, "1", `env_kv = { PASSWORD = "db/password" }`)
	Must(t, Contains(dev.Refuses("plan", file), `there is no key "db/password"`))
	Must(t, dev.Put("/v1/kv/db/password", "secret-1").Err)
	dev.Muster("apply", file)
	Must(t, dev.Put("/v1/kv/db/password", "secret-2").Err)
	Must(t, Contains(dev.Muster("plan", file), "kv.db/password: (the old value) -> (the new value)  (restarts)"))
	Must(t, Equal(strings.Contains(dev.Muster("plan", "-json", file), "secret-"), false))
}

func TestSubmissionChecksAndSets(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)))
	client, ctx := dev.API(), t.Context()
	w := api.Workload{
		Queues: []api.QueueSpec{{Name: "live", Labels: map[string]string{"team": "edge"}}},
		Specs:  []api.Spec{{Kind: api.Fleet, Name: "web", Queue: "live", Template: api.Template{Command: IdleStandIn.Argv()}}},
		Expect: api.Expect{Queues: map[string]uint64{"live": 0}, Specs: map[string]uint64{"web": 0}},
	}
	applied, err := client.ApplyWorkload(ctx, w)
	Must(t, err)
	_, err = client.ApplyWorkload(ctx, w)
	Must(t, Equal(api.CodeOf(err), api.Conflict))

	// Neither what the cluster does nor a count that the spec leaves out moves an index.
	dev.Muster("scale", "web", "2")
	dev.AwaitReady("web", 2)
	stored, _, err := client.Definition(ctx, "web", api.Query{})
	Must(t, err)
	Must(t, cmp.Or(Equal(stored.SpecIndex, applied[1].SpecIndex), Equal(stored.Spec.Count, nil)))
	w.Specs, w.Expect.Queues["live"], w.Expect.Specs["web"] = []api.Spec{stored.Spec}, applied[0].SpecIndex, stored.SpecIndex
	again, err := client.ApplyWorkload(ctx, w)
	Must(t, cmp.Or(err, Equal(again[0].Action+" "+again[1].Action, "unchanged unchanged")))

	w.Specs[0].Labels = maps.Clone(w.Queues[0].Labels)
	again, err = client.ApplyWorkload(ctx, w)
	Must(t, cmp.Or(err, Equal(again[1].Revision, 1)))
	_, err = client.ApplyWorkload(ctx, w)
	Must(t, Contains(fmt.Sprint(err), `fleet "web" is at spec index`))

	colleague := dev.NewToken("colleague", `queue "live" { policy = "submit" }`)
	Must(t, Equal(dev.Get("/v1/application/web/spec", Sending(colleague.SecretID)).Status, http.StatusForbidden))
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

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// webFleet writes a file for fleet web, whose containers stop at once. more holds further settings.
func webFleet(t *testing.T, program standIn, version string, more ...string) string {
	t.Helper()
	settings := strings.Join(more, "\n")
	if !strings.Contains(settings, "port ") {
		settings += "\nport \"http\" {}"
	}
	return writeWorkload(t, `fleet "web" {
  command        = %s
  env            = { VERSION = %q }
  shutdown_delay = "0s"
  check "up" { http = "/" }
  %s
}`, program.hcl(), version, settings)
}

// updating is an update block that waits for no uptime.
func updating(settings ...string) string {
	return "update {\nmin_uptime = \"0s\"\n" + strings.Join(settings, "\n") + "\n}"
}

func revisionsOf(containers []api.Container) (revisions []int) {
	for _, c := range containers {
		revisions = append(revisions, c.Revision)
	}
	slices.Sort(revisions)
	return revisions
}

func TestRollingUpdateRestartAndRollback(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	first, second := webFleet(t, webStandIn, "1", "count = 2", updating()), webFleet(t, webStandIn, "2", "count = 2", updating())
	must(t, contains(dev.muster("plan", first), "fleet web: would be created; 2 to start"))
	must(t, contains(dev.refuses("status", "web"), "there is no fleet"))
	dev.muster("apply", first)
	must(t, contains(dev.refuses("rollback", "web"), "no earlier revision"))
	must(t, contains(dev.refuses("pause", "web"), "no rollout to pause"))

	must(t, contains(dev.muster("plan", second), "2 to replace (rolling)", `env.VERSION: "1" -> "2"  (restarts)`))
	dev.muster("apply", second)
	must(t, equal(revisionsOf(dev.awaitReady("web", 2)), []int{2, 2}))
	dev.muster("restart", "-wait", "web")
	must(t, equal(revisionsOf(dev.awaitReady("web", 2)), []int{3, 3}))
	must(t, equal(dev.muster("plan", second), "fleet web: unchanged\n"))

	must(t, contains(dev.refuses("rollback", "-to", "9", "web"), "one of [2 1], not to 9"))
	must(t, contains(dev.muster("rollback", "-wait", "web"), "rolling back to revision 1, as revision 4"))
	must(t, equal(revisionsOf(dev.awaitReady("web", 2)), []int{4, 4}))
	must(t, equal(dev.muster("plan", first), "fleet web: unchanged\n"))
	must(t, contains(dev.muster("revisions", "web"), "restart", "rollback to 1"))
}

func TestChangeThatNeedsNoRestartCausesNone(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withFlags("-node-meta", "zone:a"))
	dev.muster("apply", webFleet(t, webStandIn, "1"))
	before := dev.awaitReady("web", 1)
	changed := webFleet(t, webStandIn, "1", `tags = ["new"]`, `grace = "1s"`, `labels = { team = "edge" }`, `constraint "zone" { in = ["a"] }`, updating(`strategy = "recreate"`))
	must(t, contains(dev.muster("plan", changed), "nothing restarts", `tags: (none) -> ["new"]`, "grace: 10s -> 1s", `constraint.zone.in: (none) -> ["a"]`))
	dev.muster("apply", changed)
	must(t, equal(processesOf(dev.awaitReady("web", 1)), processesOf(before)))
	must(t, contains(dev.get("/v1/health/service/web?passing&tag=new").Body, before[0].ID))
	must(t, contains(dev.muster("status", "web"), "team=edge", "of 256 MiB"))
}

func TestRevisionThatNeverBecomesReadyRollsBack(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	update := updating(`deadline = "1s"`)
	dev.muster("apply", webFleet(t, webStandIn, "1", "count = 2", update))
	before, addresses := dev.awaitReady("web", 2), dev.awaitPassing("web", 2)
	listed := dev.get("/v1/health/service/web").index()

	must(t, contains(dev.refuses("apply", webFleet(t, idleStandIn, "2", "count = 2", update)), "revision 2 was rolled back to 1", "no new container became ready in 1s"))
	after := dev.awaitReady("web", 2)
	must(t, equal(processesOf(after), processesOf(before)))
	must(t, equal(dev.get("/v1/health/service/web").index(), listed)) // so the catalog gave the old ones throughout
	expectServing(t, addresses, after)
	must(t, contains(dev.muster("why", "web"), "rolled back"))
	must(t, contains(dev.muster("revisions", "web"), "its rollout never finished"))
}

func TestCanaryWaitsForPromotion(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	canary := updating(`strategy = "canary"`)
	dev.muster("apply", webFleet(t, webStandIn, "1", "count = 3", canary))
	must(t, contains(dev.muster("apply", webFleet(t, webStandIn, "2", "count = 3", canary)), "muster promote web"))
	must(t, equal(revisionsOf(dev.awaitReady("web", 3)), []int{1, 1, 2}))
	dev.muster("pause", "web")
	must(t, contains(dev.muster("status", "web"), "fleet web: paused"))
	must(t, contains(dev.muster("resume", "-wait", "web"), "muster promote web"))
	dev.muster("promote", "-wait", "web")
	must(t, equal(revisionsOf(dev.awaitReady("web", 3)), []int{2, 2, 2}))
}

func TestRecreateStartsNoneUntilAllHaveEnded(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	for _, version := range []string{"1", "2"} {
		dev.muster("apply", webFleet(t, webStandIn, version, "count = 2", updating(`strategy = "recreate"`)))
	}
	all, err := dev.containers("web")
	must(t, cmp.Or(err, equal(revisionsOf(all), []int{1, 1, 2, 2})))
	for _, old := range all[:2] {
		must(t, equal(old.Ended() && old.ModifyIndex < all[2].CreateIndex, true))
	}
}

func TestInPlaceKeepsNodeAndPorts(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	places := func(version string) map[string]int {
		dev.muster("apply", webFleet(t, webStandIn, version, "count = 2", updating(`strategy = "in_place"`)))
		ready, ports := dev.awaitReady("web", 2), map[string]int{}
		expectServing(t, dev.awaitPassing("web", 2), ready)
		for _, c := range ready {
			name, _, _ := strings.Cut(c.ID, ".")
			ports[fmt.Sprint(name, " ", c.Index)] = c.Ports["http"]
		}
		return ports
	}
	must(t, equal(places("1"), places("2")))
	must(t, equal(revisionsOf(dev.awaitReady("web", 2)), []int{2, 2}))
}

func TestFleetWithNoSpareRoomSaysWhatToSet(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	const port = `port "http" { static = 18080 }`
	dev.muster("apply", webFleet(t, webStandIn, "1", port))
	dev.muster("apply", "-detach", webFleet(t, webStandIn, "2", port))
	eventually(t, "the advice", func() error {
		return contains(dev.muster("why", "web"), "with the static port taken", "set update { unavailable = 1 }")
	})
	dev.muster("apply", webFleet(t, webStandIn, "2", port, updating("unavailable = 1")))
	must(t, equal(revisionsOf(dev.awaitReady("web", 1)), []int{2}))
}

func TestBufferSizesAFleet(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	for _, ready := range []int{3, 1} {
		dev.muster("apply", webFleet(t, webStandIn, "1", fmt.Sprintf("buffer { ready = %d }", ready)))
		dev.awaitReady("web", ready)
	}
	must(t, contains(dev.refuses("scale", "web", "2"), "sized by its claims"))
}

func TestRestartRunsAJobAgain(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	const job = `job "once" {
  command = [%q, "version"]
  grace   = %q
}`
	dev.muster("apply", writeWorkload(t, job, musterBinary, "10s"))
	dev.muster("apply", writeWorkload(t, job, musterBinary, "1s"))
	must(t, equal(dev.phases("once"), map[api.Phase]int{api.PhaseSucceeded: 1}))
	must(t, contains(dev.muster("restart", "-wait", "once"), "began attempt 2"))
	must(t, equal(dev.phases("once"), map[api.Phase]int{api.PhaseSucceeded: 2}))
	must(t, contains(dev.refuses("rollback", "once"), "not a fleet"))
}

func TestPlanHidesValuesFromKV(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	file := webFleet(t, webStandIn, "1", `env_kv = { PASSWORD = "db/password" }`)
	must(t, contains(dev.refuses("plan", file), `there is no key "db/password"`))
	must(t, dev.put("/v1/kv/db/password", "secret-1").Err)
	dev.muster("apply", file)
	must(t, dev.put("/v1/kv/db/password", "secret-2").Err)
	must(t, contains(dev.muster("plan", file), "kv.db/password: (the old value) -> (the new value)  (restarts)"))
	must(t, equal(strings.Contains(dev.muster("plan", "-json", file), "secret-"), false))
}

func TestSubmissionChecksAndSets(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withKeys(keygen(t)))
	client, ctx := dev.api(), t.Context()
	w := api.Workload{
		Queues: []api.QueueSpec{{Name: "live", Labels: map[string]string{"team": "edge"}}},
		Specs:  []api.Spec{{Kind: api.Fleet, Name: "web", Queue: "live", Template: api.Template{Command: idleStandIn.argv()}}},
		Expect: api.Expect{Queues: map[string]uint64{"live": 0}, Specs: map[string]uint64{"web": 0}},
	}
	applied, err := client.ApplyWorkload(ctx, w)
	must(t, err)
	_, err = client.ApplyWorkload(ctx, w)
	must(t, equal(api.CodeOf(err), api.Conflict))

	// Neither what the cluster does nor a count that the spec leaves out moves an index.
	dev.muster("scale", "web", "2")
	dev.awaitReady("web", 2)
	stored, _, err := client.Definition(ctx, "web", api.Query{})
	must(t, err)
	must(t, cmp.Or(equal(stored.SpecIndex, applied[1].SpecIndex), equal(stored.Spec.Count, nil)))
	w.Specs, w.Expect.Queues["live"], w.Expect.Specs["web"] = []api.Spec{stored.Spec}, applied[0].SpecIndex, stored.SpecIndex
	again, err := client.ApplyWorkload(ctx, w)
	must(t, cmp.Or(err, equal(again[0].Action+" "+again[1].Action, "unchanged unchanged")))

	w.Specs[0].Labels = maps.Clone(w.Queues[0].Labels)
	again, err = client.ApplyWorkload(ctx, w)
	must(t, cmp.Or(err, equal(again[1].Revision, 1)))
	_, err = client.ApplyWorkload(ctx, w)
	must(t, contains(fmt.Sprint(err), `fleet "web" is at spec index`))

	colleague := dev.newToken("colleague", `queue "live" { policy = "submit" }`)
	must(t, equal(dev.get("/v1/application/web/spec", sending(colleague.SecretID)).Status, http.StatusForbidden))
}

func TestRollbackSkipsARevisionThatWasOvertaken(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	version := func(command, v string) string {
		return writeWorkload(t, "fleet \"web\" {\n command = %s\n env = { V = %q }\n shutdown_delay = \"0s\"\n port \"http\" {}\n check \"up\" { http = \"/\" }\n}", command, v)
	}
	dev.muster("apply", version(webStandIn.hcl(), "1"))
	dev.muster("apply", "-detach", version(idleStandIn.hcl(), "2"))
	dev.muster("apply", version(webStandIn.hcl(), "3"))
	dev.muster("rollback", "web")
	must(t, contains(dev.muster("revisions", "web"), "rollback to 1"))
}

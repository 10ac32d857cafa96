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

// No deadline ends this wait, since the match may yet give up its room.
func TestARolloutWhoseSpareRoomIsHeldByAMatchSaysWhatToSet(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-cpu=2"))[0]
	a.Muster("apply", WitnessFleet(t, "arena", 2, "cpu = 1", Updating()))
	match := a.Claim("arena", api.ClaimRequest{})
	a.Muster("scale", "arena", "0")
	a.AwaitContainer(match.ID, "draining", IsDraining)
	a.Muster("scale", "arena", "1")
	a.AwaitBody("/v1/application/arena", `"Ready":1`, `"Live":2`)
	a.Muster("restart", "arena")
	for _, command := range []string{"why", "status"} {
		Eventually(t, "the advice", func() error {
			return Contains(a.Muster(command, "arena"), "cpu", "must keep 1 ready", "set update { unavailable = 1 }")
		})
	}
	a.Muster("apply", WitnessFleet(t, "arena", 1, "cpu = 1", Updating("unavailable = 1")))
	a.WitnessOf(match.ID, match.Ports).Undisturbed("Allocated", "a rollout")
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

//go:build slow

package games

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster-cluster/muster/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

var joining = api.ClaimRequest{Selectors: []api.Selector{{Allocated: true}}}

func refusesJoining(a *Agent, fleet string) error {
	_, err := a.API().Claim(a.T.Context(), fleet, joining)
	return Equal(api.CodeOf(err), api.NoneFree)
}

func TestPlayersJoinAMatchThatARolloutHasMarkedOnlyWithBackfill(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	matches := map[string]api.Claim{}
	for name, backfill := range map[string]bool{"open": true, "emptied": true, "closed": false} {
		a.Muster("apply", WitnessFleet(t, name, 2, Updating(), fmt.Sprintf("backfill_draining = %t", backfill)))
		matches[name] = a.Claim(name, api.ClaimRequest{})
		a.Muster("restart", name)
		a.WitnessOf(matches[name].ID, matches[name].Ports).AwaitOutput("NotInService")
	}
	Must(t, cmp.Or(refusesJoining(a, "closed"), Equal(a.Claim("open", joining).ID, matches["open"].ID)))
	Must(t, Equal(a.Claim("open", api.ClaimRequest{}).ID == matches["open"].ID, false))

	a.Muster("scale", "emptied", "1")
	Must(t, Equal(a.Claim("emptied", joining).ID, matches["emptied"].ID))
	a.Muster("scale", "emptied", "0")
	Must(t, refusesJoining(a, "emptied"))

	a.Muster("drain", "-detach", a.Name)
	Eventually(t, "a drain to end the backfill", func() error { return refusesJoining(a, "open") })
	a.WitnessOf(matches["open"].ID, matches["open"].Ports).Undisturbed("Allocated", "a rollout and a drain")
}

func TestCancellingADrainUnmarksWhatHasNotBeenReplaced(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithFlags("-node-meta", "rack:1"))[0]
	matches := map[string]api.Claim{}
	for name, where := range map[string]string{"stuck": `constraint "rack" {}`, "moved": ""} {
		a.Muster("apply", WitnessFleet(t, name, 1, where))
		matches[name] = a.Claim(name, api.ClaimRequest{})
	}
	StartClient(t, []*Agent{a}).AwaitWorker()
	stuck := a.WitnessOf(matches["stuck"].ID, matches["stuck"].Ports)
	for round := 1; round <= 2; round++ {
		a.Muster("drain", "-detach", a.Name)
		Eventually(t, "the game to hear", func() error { return Equal(strings.Count(stuck.Output(), "NotInService") >= round, true) })
		a.AwaitContainer(matches["stuck"].ID, "draining", IsDraining)
		a.AwaitBody("/v1/application/moved", `"Ready":1`, `"Draining":1`)
		Must(t, refusesJoining(a, "stuck"))

		a.Muster("drain", "-cancel", a.Name)
		Must(t, cmp.Or(Equal(a.Claim("stuck", joining).ID, matches["stuck"].ID), refusesJoining(a, "moved")))
		stuck.Undisturbed("Allocated", "a drain that was cancelled")
		Must(t, Equal(a.AwaitReady("stuck", 1)[0].ID, matches["stuck"].ID))
	}
}

func TestAKeyOnASilentNodeSaysSo(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	a, node := servers[0], StartClient(t, servers)
	a.Muster("apply", WitnessFleet(t, "arena", 1))
	match := a.Claim("arena", api.ClaimRequest{Key: "final"})
	node.Kill()
	a.AwaitContainer(match.ID, "unknown", func(c api.Container) bool { return c.Phase == api.PhaseUnknown })
	Must(t, Contains(a.Refuses("claim", "arena", "-key", "final"), match.ID, "on node "+node.Name+", which is silent", match.ClaimID))
	node.Launch()
	Must(t, Equal(a.Claim("arena", api.ClaimRequest{Key: "final", Wait: api.Duration(WaitLimit)}).ClaimID, match.ClaimID))
}

// lobbyStandIn has no SDK. It is idle unless the last call was to /join, and prints each time that it is asked.
var lobbyStandIn = DeclareStandIn("lobby", func([]string) error {
	var busy atomic.Bool
	return ServeHTTPPort(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/idle" {
			busy.Store(r.URL.Path == "/join")
		} else if fmt.Println("asked"); busy.Load() {
			w.WriteHeader(http.StatusConflict)
		}
	})
})

func TestAGameWithNoSDKHoldsItselfThroughACheck(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", WriteWorkload(t, `fleet "lobby" {
  count          = 3
  command        = %s
  shutdown_delay = "0s"
  port "http" {}
  check "up" {}
  check "idle" {
    http      = "/idle"
    deletable = true
    interval  = "100ms"
  }
}`, lobbyStandIn.HCL()))
	a.AwaitPassing("lobby", 3)
	all, claimed := a.AwaitReady("lobby", 3), a.Claim("lobby", api.ClaimRequest{})
	all = slices.DeleteFunc(all, func(c api.Container) bool { return c.ID == claimed.ID })
	busy, idle := all[0], all[1]
	tell := func(path string) {
		Must(t, Fetch(t.Context(), http.MethodGet, fmt.Sprintf("http://%s:%d%s", busy.Address, busy.Ports["http"], path), "", nil).Err)
	}
	tell("/join")
	Must(t, Equal(a.Muster("logs", "lobby"), ""))

	a.Muster("scale", "lobby", "0")
	a.AwaitContainer(idle.ID, "stopped", IsEnded)
	a.Restart()
	LeaderOf(t, a)
	asked := func() int { return strings.Count(a.Try("logs", busy.ID).Stdout, "asked") }
	Eventually(t, "its output", func() error { return Equal(asked() > 0, true) })
	enough := asked() + 5
	Eventually(t, "it to be asked again", func() error { return Equal(asked() >= enough, true) })
	Must(t, cmp.Or(Equal(a.Phases("lobby")[api.PhaseRunning], 2), Equal(a.Muster("logs", claimed.ID), "")))
	tell("/leave")
	a.AwaitContainer(busy.ID, "stopped", IsEnded)
	a.Muster("release", claimed.ClaimID)
	a.AwaitContainer(claimed.ID, "stopped", IsEnded)
}

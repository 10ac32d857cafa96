package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
)

// race makes the same request many times at once, and returns the claims and how many were refused with 429.
func (a *agent) race(times int, body string) (claims []api.Claim, refused int) {
	a.t.Helper()
	replies := make([]reply, times)
	var racers sync.WaitGroup
	for i := range replies {
		racers.Go(func() { replies[i] = a.put("/v1/fleet/arena/claim", body) })
	}
	racers.Wait()
	for _, r := range replies {
		if r.Status == http.StatusTooManyRequests {
			refused++
			continue
		}
		claims = append(claims, api.Claim{})
		must(a.t, r.decode(&claims[len(claims)-1]))
	}
	return claims, refused
}

func perContainer(claims []api.Claim) map[string]int {
	counts := map[string]int{}
	for _, claim := range claims {
		counts[claim.ID]++
	}
	return counts
}

func TestRacingClaimsGetDifferentServers(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withFlags("-public-address", "play.example.com"))
	dev.muster("apply", witnessFleet(t, "arena", 6))
	ports := map[string]map[string]int{}
	for _, c := range dev.awaitReady("arena", 6) {
		ports[c.ID] = c.Ports
	}
	claims, refused := dev.race(40, "")
	must(t, cmp.Or(equal(len(perContainer(claims)), 6), equal(refused, 34)))
	for _, claim := range claims {
		must(t, cmp.Or(equal(claim.Address, "play.example.com"), equal(claim.Node, dev.Name), equal(claim.Ports, ports[claim.ID])))
	}
	must(t, contains(dev.refuses("claim", "arena"), `fleet "arena" has no server free`, "0 ready, 6 claimed"))

	waiting := dev.background("claim", "arena", "-wait", "5m", "-label", "match=final")
	must(t, contains(dev.muster("release", claims[0].ClaimID), "released"))
	must(t, contains(dev.muster("release", claims[0].ClaimID), "ended already"))
	var last api.Claim
	must(t, json.Unmarshal([]byte(waiting.wait().Stdout), &last))
	must(t, cmp.Or(equal(ports[last.ID] == nil, true), equal(last.Labels["match"], "final")))
	must(t, equal(dev.awaitContainer(claims[0].ID, "replaced", isEnded).Phase, api.PhaseStopped))
}

func TestAKeyGivesTheSameServerAcrossTheLeadersDeath(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers)
	client.muster("apply", witnessFleet(t, "arena", 3))
	claims, refused := client.race(8, `{"Key": "final"}`)
	must(t, cmp.Or(equal(refused, 0), equal(perContainer(claims), map[string]int{claims[0].ID: 8})))

	leaderOf(t, servers...).kill()
	leaderOf(t, servers...)
	must(t, equal(client.claim("arena", api.ClaimRequest{Key: "final"}), claims[0]))
	must(t, equal(client.claim("arena", api.ClaimRequest{Key: "other"}).ID == claims[0].ID, false))
	client.muster("release", claims[0].ClaimID)
	must(t, equal(client.claim("arena", api.ClaimRequest{Key: "final"}).ID == claims[0].ID, false))
}

func TestPlayersFillOneMatchAfterAnother(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", witnessFleet(t, "arena", 3, `game_labels = { mode = "duel" }`, `counter "seats" { capacity = 4 }`))
	must(t, contains(dev.refuses("claim", "arena", "-select", "mode=royale"), "no server free"))
	const seat = `{"Selectors": [{"Allocated": true}, {"Labels": {"mode": "duel"}}], "Patch": {"Counters": {"seats": {"Add": 1}}}}`
	claims, refused := dev.race(8, seat)
	must(t, cmp.Or(equal(refused, 0), equal(len(perContainer(claims)), 2)))
	claims, refused = dev.race(8, seat)
	must(t, cmp.Or(equal(refused, 4), equal(len(perContainer(claims)), 1)))

	var entries []struct{ ServiceMeta map[string]string }
	must(t, dev.get("/v1/catalog/service/arena").decode(&entries))
	must(t, equal(len(entries), 3))
	for _, entry := range entries {
		must(t, equal(entry.ServiceMeta, map[string]string{"claim": "allocated", "draining": "false", "condition_muster_ready": "true", "label_mode": "duel"}))
	}
}

func TestAContainerWithNoSDKIsClaimedUntilItsTTL(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", writeWorkload(t, `fleet "web" {
		command = %s
		claim_ttl = "50ms"
		shutdown_delay = "0s"
		port "http" {}
		check "up" { http = "/" }
	}`, webStandIn.hcl()))
	brief := dev.claim("web", api.ClaimRequest{})
	must(t, equal(dev.awaitContainer(brief.ID, "replaced", isEnded).Drain.Reason, "its claim has ended"))

	long := dev.claim("web", api.ClaimRequest{TTL: api.Duration(time.Hour), Wait: api.Duration(waitLimit)})
	must(t, equal(time.Until(long.Until) > 50*time.Minute, true))
	must(t, contains(dev.muster("stop", "web"), "held"))
	must(t, equal(fetch(t.Context(), "GET", fmt.Sprintf("http://%s:%d", long.Address, long.Ports["http"]), "", nil).Body, long.ID))
	dev.muster("stop", "-force", "web")
	dev.awaitReady("web", 0)
}

func TestASilentKeepersOfferIsWithdrawn(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	nodes := []*agent{startClient(t, servers), startClient(t, servers)}
	leader := servers[0]
	leader.muster("apply", witnessFleet(t, "arena", 4, `spread = "node"`))
	// Packing then sends the next claim to the same node.
	first := leader.claim("arena", api.ClaimRequest{})
	slow := nodes[0]
	if slow.Name != first.Node {
		slow = nodes[1]
	}
	slow.pause()
	second := leader.claim("arena", api.ClaimRequest{Wait: api.Duration(waitLimit)})
	must(t, equal(second.Node == slow.Name, false))
	slow.resume()
	eventually(t, "only the claims that were given to stand", func() error {
		list, err := leader.containers("arena")
		claimed := map[string]int{}
		for _, c := range list {
			if c.Claimed {
				claimed[c.ID]++
			}
		}
		return cmp.Or(err, equal(claimed, perContainer([]api.Claim{first, second})))
	})
}

func TestBadClaimsAreRefused(t *testing.T) {
	t.Parallel()
	dev := startDev(t)
	dev.muster("apply", "-detach", writeWorkload(t, "job \"bake\" { command = %s }\nfleet \"idle\" { command = %[1]s }", idleStandIn.hcl()))
	for _, tc := range []struct {
		fleet, body string
		status      int
		says        string
	}{
		{"none", "", 404, "none"},
		{"bake", "", 400, "only a fleet"},
		{"idle", `{"Wait": "-1s"}`, 400, "a wait of -1s"},
		{"idle", `{"Wait": "11m"}`, 400, "a wait of 11m"},
		{"idle", `{"TTL": "soon"}`, 400, "not a duration"},
		{"idle", `{"Keys": "a"}`, 400, `unknown field "Keys"`},
		{"idle", `{"Key": "` + strings.Repeat("k", 1000) + `"}`, 400, "1000 bytes long"},
		{"idle", `{"Selectors": [{"Fleet": "bake"}]}`, 400, "selector for fleet"},
		{"idle", `{"Patch": {"Counters": {"seats": {"Capacity": -1}}}}`, 400, "less than 0"},
	} {
		r := dev.put("/v1/fleet/"+tc.fleet+"/claim", tc.body)
		must(t, cmp.Or(contains(r.Body, tc.says), equal(r.Status, tc.status)))
	}
}

func TestAMatchmakerNeedsOnlyTheFleetsService(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withKeys(keygen(t)))
	dev.muster("apply", writeWorkload(t, "fleet \"arena\" { command = %s }\nfleet \"bank\" { command = %[1]s }", idleStandIn.hcl()))
	reader := sending(dev.newToken("reader", `queue_prefix "" { policy = "read" }`).SecretID)
	matchmaker := sending(dev.newToken("matchmaker", `queue_prefix "" { policy = "read" }`+"\n"+`service "arena" { policy = "write" }`).SecretID)
	allocate := func(token string) reply { return dev.request(http.MethodPost, "/gameserverallocation", "{}", token) }
	must(t, cmp.Or(
		equal(dev.put("/v1/fleet/arena/claim", "", reader).Status, http.StatusForbidden),
		equal(dev.put("/v1/fleet/bank/claim", "", matchmaker).Status, http.StatusForbidden),
		equal(allocate(reader).Status, http.StatusTooManyRequests),
		contains(allocate(matchmaker).Body, `"gameServerName":"arena-`),
		equal(allocate(matchmaker).Status, http.StatusTooManyRequests),
	))
	var list []struct{ Claim struct{ ID string } }
	must(t, dev.get("/v1/containers?application=arena").decode(&list))
	release := func(token string) reply {
		return dev.request(http.MethodDelete, "/v1/claim/"+list[0].Claim.ID, "", token)
	}
	must(t, cmp.Or(equal(release(reader).Status, http.StatusForbidden), equal(release(matchmaker).Body, "true")))
}

package games

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

// race makes the same request many times at once, and returns the claims and how many were refused with 429.
func race(a *Agent, times int, body string) (claims []api.Claim, refused int) {
	a.T.Helper()
	replies := make([]Reply, times)
	var racers sync.WaitGroup
	for i := range replies {
		racers.Go(func() { replies[i] = a.Put("/v1/fleet/arena/claim", body) })
	}
	racers.Wait()
	for _, r := range replies {
		if r.Status == http.StatusTooManyRequests {
			refused++
			continue
		}
		claims = append(claims, api.Claim{})
		Must(a.T, r.Decode(&claims[len(claims)-1]))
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
	dev := StartDev(t, WithFlags("-public-address", "play.example.com"))
	dev.Muster("apply", WitnessFleet(t, "arena", 6))
	ports := map[string]map[string]int{}
	for _, c := range dev.AwaitReady("arena", 6) {
		ports[c.ID] = c.Ports
	}
	claims, refused := race(dev, 40, "")
	Must(t, cmp.Or(Equal(len(perContainer(claims)), 6), Equal(refused, 34)))
	for _, claim := range claims {
		Must(t, cmp.Or(Equal(claim.Address, "play.example.com"), Equal(claim.Node, dev.Name), Equal(claim.Ports, ports[claim.ID])))
	}
	Must(t, Contains(dev.Refuses("claim", "arena"), `fleet "arena" has no server free`, "0 ready, 6 claimed", "buffer larger"))

	waiting := dev.Background("claim", "arena", "-wait", "5m", "-label", "match=final")
	Must(t, Contains(dev.Muster("release", claims[0].ClaimID), "released"))
	Must(t, Contains(dev.Muster("release", claims[0].ClaimID), "ended already"))
	var last api.Claim
	Must(t, json.Unmarshal([]byte(waiting.Wait().Stdout), &last))
	Must(t, cmp.Or(Equal(ports[last.ID] == nil, true), Equal(last.Labels["match"], "final")))
	Must(t, Equal(dev.AwaitContainer(claims[0].ID, "replaced", IsEnded).Phase, api.PhaseStopped))
}

func TestPlayersFillOneMatchAfterAnother(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WitnessFleet(t, "arena", 3, `game_labels = { mode = "duel" }`, `counter "seats" { capacity = 4 }`))
	Must(t, Contains(dev.Refuses("claim", "arena", "-select", "mode=royale"), "no server free", "none that is ready matches its selectors"))
	const seat = `{"Selectors": [{"Allocated": true}, {"Labels": {"mode": "duel"}}], "Patch": {"Counters": {"seats": {"Add": 1}}}}`
	claims, refused := race(dev, 8, seat)
	Must(t, cmp.Or(Equal(refused, 0), Equal(len(perContainer(claims)), 2)))
	claims, refused = race(dev, 8, seat)
	Must(t, cmp.Or(Equal(refused, 4), Equal(len(perContainer(claims)), 1)))

	var entries []struct{ ServiceMeta map[string]string }
	Must(t, dev.Get("/v1/catalog/service/arena").Decode(&entries))
	Must(t, Equal(len(entries), 3))
	for _, entry := range entries {
		Must(t, Equal(entry.ServiceMeta, map[string]string{"claim": "allocated", "draining": "false", "condition_muster_ready": "true", "label_mode": "duel"}))
	}
}

func TestAContainerWithNoSDKIsClaimedUntilItsTTL(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "web" {
		command = %s
		claim_ttl = "50ms"
		shutdown_delay = "0s"
		port "http" {}
		check "up" { http = "/" }
	}`, WebStandIn.HCL()))
	brief := dev.Claim("web", api.ClaimRequest{})
	Must(t, Equal(dev.AwaitContainer(brief.ID, "replaced", IsEnded).Drain.Reason, "its claim has ended"))

	long := dev.Claim("web", api.ClaimRequest{TTL: api.Duration(time.Hour), Wait: api.Duration(WaitLimit)})
	Must(t, Equal(time.Until(long.Until) > 50*time.Minute, true))
	Must(t, Contains(dev.Muster("stop", "web"), "held"))
	Must(t, Equal(Fetch(t.Context(), "GET", fmt.Sprintf("http://%s:%d", long.Address, long.Ports["http"]), "", nil).Body, long.ID))
	dev.Muster("stop", "-force", "web")
	dev.AwaitReady("web", 0)
}

func TestBadClaimsAreRefused(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", "-detach", WriteWorkload(t, "job \"bake\" { command = %s }\nfleet \"idle\" { command = %[1]s }", IdleStandIn.HCL()))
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
		r := dev.Put("/v1/fleet/"+tc.fleet+"/claim", tc.body)
		Must(t, cmp.Or(Contains(r.Body, tc.says), Equal(r.Status, tc.status)))
	}
}

func TestAMatchmakerNeedsOnlyTheFleetsService(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)))
	dev.Muster("apply", WriteWorkload(t, "fleet \"arena\" { command = %s }\nfleet \"bank\" { command = %[1]s }", IdleStandIn.HCL()))
	reader := Sending(dev.NewToken("reader", `queue_prefix "" { policy = "read" }`).SecretID)
	matchmaker := Sending(dev.NewToken("matchmaker", `queue_prefix "" { policy = "read" }`+"\n"+`service "arena" { policy = "write" }`).SecretID)
	allocate := func(token string) Reply { return dev.Request(http.MethodPost, "/gameserverallocation", "{}", token) }
	Must(t, cmp.Or(
		Equal(dev.Put("/v1/fleet/arena/claim", "", reader).Status, http.StatusForbidden),
		Equal(dev.Put("/v1/fleet/bank/claim", "", matchmaker).Status, http.StatusForbidden),
		Equal(allocate(reader).Status, http.StatusTooManyRequests),
		Contains(allocate(matchmaker).Body, `"gameServerName":"arena-`),
		Equal(allocate(matchmaker).Status, http.StatusTooManyRequests),
	))
	var list []struct{ Claim struct{ ID string } }
	Must(t, dev.Get("/v1/containers?application=arena").Decode(&list))
	release := func(token string) Reply {
		return dev.Request(http.MethodDelete, "/v1/claim/"+list[0].Claim.ID, "", token)
	}
	Must(t, cmp.Or(Equal(release(reader).Status, http.StatusForbidden), Equal(release(matchmaker).Body, "true")))
}

func TestWorkloadsAndAllocationOverGRPC(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	conn := DialGRPC(t, dev.GRPCAddr(), nil)
	ctx, cancel := context.WithTimeout(t.Context(), WaitLimit)
	defer cancel()
	workloads, allocator := musterv1.NewWorkloadsClient(conn), agonesalloc.NewAllocationServiceClient(conn)

	_, err := workloads.Apply(ctx, &musterv1.ApplyRequest{Text: `fleet "arena" { sdk = "unity" }`})
	Must(t, Equal(status.Code(err), codes.InvalidArgument))
	applied, err := workloads.Apply(ctx, &musterv1.ApplyRequest{Text: ReadText(WitnessFleet(t, "arena", 2, `list "players" { capacity = 2 }`))})
	Must(t, err)
	Must(t, Equal(applied.Applied[0].Action, "created"))
	watch, err := workloads.Watch(ctx, &musterv1.WatchWorkloadRequest{Application: "arena"})
	Must(t, err)
	watchFor := func(count int, holds func(*musterv1.WorkloadContainer) bool) {
		t.Helper()
		for seen := 0; seen != count; {
			set, err := watch.Recv()
			Must(t, err)
			seen = 0
			for _, c := range set.Containers {
				if holds(c) {
					seen++
				}
			}
		}
	}
	watchFor(2, (*musterv1.WorkloadContainer).GetReady)

	claim, err := workloads.Claim(ctx, &musterv1.ClaimRequest{
		Fleet: "arena", TTL: durationpb.New(time.Hour), Patch: &musterv1.GamePatch{Lists: map[string]*musterv1.ListAction{"players": {Add: []string{"ann"}}}},
	})
	Must(t, err)
	Must(t, cmp.Or(Equal(claim.Game.Lists["players"].Values, []string{"ann"}), Equal(claim.Until.AsTime().After(time.Now()), true)))
	joined, err := workloads.Claim(ctx, &musterv1.ClaimRequest{
		Fleet: "arena", Selectors: []*musterv1.GameSelector{{Allocated: true, Lists: map[string]*musterv1.ListSelector{"players": {Contains: "ann"}}}},
	})
	Must(t, cmp.Or(err, Equal(joined.GetClaimID(), claim.ClaimID)))

	inArena := &agonesalloc.AllocationRequest{GameServerSelectors: []*agonesalloc.GameServerSelector{{MatchLabels: map[string]string{"agones.dev/fleet": "arena"}}}}
	newer := &agonesalloc.GameServerSelector{}
	newer.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 6, protowire.BytesType), "a term"))
	for _, unknown := range []*agonesalloc.GameServerSelector{newer, {GameServerState: 7}} {
		_, err = allocator.Allocate(ctx, &agonesalloc.AllocationRequest{GameServerSelectors: []*agonesalloc.GameServerSelector{unknown}})
		Must(t, Equal(status.Code(err), codes.InvalidArgument))
	}
	allocated, err := allocator.Allocate(ctx, inArena)
	Must(t, err)
	Must(t, cmp.Or(Equal(allocated.GameServerName == claim.ID, false), Equal(allocated.Address, dev.Address), Equal(allocated.Ports[0].Name, "http")))
	_, err = allocator.Allocate(ctx, inArena)
	Must(t, Equal(status.Code(err), codes.ResourceExhausted))
	watchFor(2, func(c *musterv1.WorkloadContainer) bool { return c.Claimed && c.HeldSince != nil })

	released, err := workloads.Release(ctx, &musterv1.ReleaseRequest{ClaimID: claim.ClaimID})
	Must(t, cmp.Or(err, Equal(released.GetStood(), true)))
	watchFor(1, func(c *musterv1.WorkloadContainer) bool { return c.Phase == "stopped" })
}

//go:build soak

package cluster

import (
	"cmp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestWorkAndDNSOutlastAMinuteWithoutServers(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	nodes := []*Agent{StartClient(t, servers), StartClient(t, servers)}
	for _, node := range nodes {
		node.AwaitWorker()
	}
	via := nodes[0]
	// A node that was taken for silent would have its containers replaced a second later.
	via.Muster("apply", WebFleet(t, WebStandIn, "1", "count = 2", `spread = "node"`, `lost_after = "1s"`))
	via.Muster("apply", WitnessFleet(t, "arena", 1, `lost_after = "1s"`))
	claim := via.Claim("arena", api.ClaimRequest{Key: "final"})
	var game *Witness
	addresses := via.AwaitPassing("web", 2)
	sessions := map[*Agent]struct{ ID string }{}
	for _, node := range nodes {
		Must(t, Equal(ResolveSRV(t, node, "udp", "web.service.consul"), addresses))
		var session struct{ ID string }
		Must(t, node.Put("/v1/session/create", "").Decode(&session))
		if sessions[node] = session; node.Name == claim.Node {
			game = node.WitnessOf(claim.ID, claim.Ports)
		}
	}
	before := ProcessesOf(via.AwaitReady("", 3))
	serving := func(when string) {
		t.Helper()
		for _, node := range nodes {
			if err := Equal(ResolveSRV(t, node, "udp", "web.service.consul"), addresses); err != nil {
				t.Fatalf("%s, the DNS of %s: %v", when, node.Name, err)
			}
		}
		for _, address := range addresses {
			r := Fetch(t.Context(), "GET", "http://"+address, "", nil)
			Must(t, cmp.Or(r.Err, Equal(ProcessRuns(before[r.Body]), true)))
		}
		game.Undisturbed("Allocated", when)
	}
	throughout := func(span time.Duration, when string) {
		t.Helper()
		for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(500 * time.Millisecond) {
			serving(when)
		}
	}

	for _, server := range servers {
		server.Kill()
	}
	throughout(time.Minute, "without servers")
	StartAll(servers...)
	throughout(30*time.Second, "with the servers back") // longer than a new leader waits for a node

	all, err := via.Containers("")
	Must(t, cmp.Or(err, Equal(ProcessesOf(all), before), Equal(ProcessesOf(via.AwaitReady("", 3)), before)))
	Must(t, Equal(via.Claim("arena", api.ClaimRequest{Key: "final"}).ClaimID, claim.ClaimID))
	for node, session := range sessions { // it would have ended had its node been critical for an instant
		Must(t, Contains(via.Get("/v1/session/node/"+node.Name).Body, session.ID))
	}
}

// The leader keeps only a moment's worth of its log, which is much less than a snapshot takes.
func TestFollowerCatchesUpWithALargeStateUnderLoad(t *testing.T) {
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=200", "-raft-snapshot-interval=50ms", "-raft-trailing-logs=200"))
	follower := Except(servers, LeaderOf(t, servers...))[0]
	others := Except(servers, follower)
	follower.Kill()
	for n := range 256 {
		Must(t, others[0].Put("/v1/kv/large/"+strconv.Itoa(n), strings.Repeat("x", 500<<10)).Err)
	}
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 64, others)
	acknowledged.awaitMore(t, 3000)

	follower.Start()
	Eventually(t, "the follower to catch up", func() error { return follower.Get("/v1/agent/ready").Err })
	Must(t, others[0].Put("/v1/kv/last", "under load").Err)
	Eventually(t, "the follower to keep up", func() error {
		return cmp.Or(follower.HoldsKey("last", "under load", "stale"), hasSnapshot(follower))
	})
	t.Logf("it took %d snapshots, during %d writes", strings.Count(follower.Log(), "Installed remote snapshot"), acknowledged.count())
	stop()
	acknowledged.auditAll(t, servers)
}

//go:build slow

package cluster

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

func TestWritesAndWatchesRideOutElections(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers, WithoutWork)
	conn := DialGRPC(t, client.GRPCAddr(), nil)
	ctx, cancel := context.WithTimeout(t.Context(), 2*WaitLimit)
	defer cancel()
	watch, err := musterv1.NewCatalogClient(conn).Watch(ctx, &musterv1.ServiceRequest{Service: "db"})
	Must(t, err)
	expectWatched := func(instances int) {
		t.Helper()
		set, err := watch.Recv()
		Must(t, cmp.Or(err, Equal(len(set.GetNodes()), instances)))
	}
	expectWatched(0)

	for round, depose := range []func(*Agent){func(a *Agent) { a.Kill() }, func(a *Agent) { Must(t, Equal(a.Terminate().Code, 0)) }} {
		leader := LeaderOf(t, servers...)
		blocked := BlockOn(t, client, "/v1/health/service/db")
		depose(leader)
		// Creating a key succeeds once, so a write that was applied twice would answer false.
		var writers sync.WaitGroup
		for _, a := range append(Except(servers, leader), client) {
			writers.Go(func() {
				r := a.Put("/v1/kv/"+a.Name+"/"+strconv.Itoa(round)+"?cas=0", "once")
				if err := cmp.Or(r.Err, Contains(r.Body, "true")); err != nil {
					t.Errorf("a write through %s: %v", a.Name, err)
				}
			})
		}
		writers.Wait()

		node := "db-" + strconv.Itoa(round)
		client.RegisterInstance(node, "db", 5432)
		expectWatched(round + 1)
		Must(t, Contains((<-blocked).Body, node))
		leader.Start()
	}
}

func TestWatchesAndNodesLeaveAFrozenLeader(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	watcher, node := StartClient(t, servers, WithoutWork), StartClient(t, servers)
	node.AwaitWorker()
	leader := LeaderOf(t, servers...)
	blocked := BlockOn(t, watcher, "/v1/health/service/db")
	watcher.AwaitMetrics("muster_watch_callers 1")

	leader.Pause()
	defer leader.Kill()
	other := Except(servers, leader)[0]
	other.RegisterInstance("db-0", "db", 5432)
	Must(t, Contains((<-blocked).Body, "db-0"))
	Must(t, Contains(other.Muster("run", "--", "echo", "it ran"), "it ran"))
	for _, a := range []*Agent{watcher, node} { // and not only when their keepalives gave up
		a.AwaitLog("hung up on a leader that has been replaced")
	}
}

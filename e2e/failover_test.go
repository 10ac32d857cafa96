package e2e

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/muster-cluster/muster/rpc/musterv1"
)

func TestWritesAndWatchesRideOutElections(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers, withoutWork)
	conn, err := grpc.NewClient(client.grpcAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 2*waitLimit)
	defer cancel()
	watch, err := musterv1.NewCatalogClient(conn).Watch(ctx, &musterv1.ServiceRequest{Service: "db"})
	must(t, err)
	expectWatched := func(instances int) {
		t.Helper()
		set, err := watch.Recv()
		must(t, cmp.Or(err, equal(len(set.GetNodes()), instances)))
	}
	expectWatched(0)

	for round, depose := range []func(*agent){func(a *agent) { a.kill() }, func(a *agent) { must(t, equal(a.terminate().Code, 0)) }} {
		leader := leaderOf(t, servers...)
		blocked := blockOn(t, client, "/v1/health/service/db")
		depose(leader)
		// Creating a key succeeds once, so a write that was applied twice would answer false.
		var writers sync.WaitGroup
		for _, a := range append(except(servers, leader), client) {
			writers.Go(func() {
				r := a.put("/v1/kv/"+a.Name+"/"+strconv.Itoa(round)+"?cas=0", "once")
				if err := cmp.Or(r.Err, contains(r.Body, "true")); err != nil {
					t.Errorf("a write through %s: %v", a.Name, err)
				}
			})
		}
		writers.Wait()

		node := "db-" + strconv.Itoa(round)
		client.registerInstance(node, "db", 5432)
		expectWatched(round + 1)
		must(t, contains((<-blocked).Body, node))
		leader.start()
	}
}

func TestOnlyStaleReadsAreAnsweredWithoutAQuorum(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	survivor := leaderOf(t, servers...)
	for _, server := range servers {
		must(t, server.put("/v1/kv/colour", server.Name).Err)
		for _, reader := range servers {
			must(t, cmp.Or(reader.holdsKey("colour", server.Name), reader.holdsKey("colour", server.Name, "consistent")))
		}
	}
	last := servers[2].Name
	eventually(t, "the survivor to have the last write", func() error { return survivor.holdsKey("colour", last, "stale") })
	for _, server := range except(servers, survivor) {
		server.kill()
	}

	// The survivor may still believe that it leads, but it cannot have that confirmed.
	write := make(chan reply, 1)
	go func() { write <- survivor.put("/v1/kv/other", "x") }()
	for _, r := range []reply{survivor.get("/v1/kv/colour?consistent"), <-write} {
		must(t, cmp.Or(equal(r.Status, http.StatusInternalServerError), contains(r.Body, "No cluster leader")))
	}
	stale := survivor.get("/v1/kv/colour?raw&stale")
	must(t, cmp.Or(equal(stale.Body, last), equal(stale.Header.Get("X-Consul-KnownLeader"), "false")))
}

func TestPausedLeaderGivesNoOldConsistentRead(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	old := leaderOf(t, servers...)
	must(t, old.put("/v1/kv/colour", "red").Err)
	must(t, old.holdsKey("colour", "red", "consistent"))

	old.pause()
	must(t, leaderOf(t, except(servers, old)...).put("/v1/kv/colour", "blue").Err)
	read := make(chan error, 1)
	go func() { read <- old.holdsKey("colour", "blue", "consistent") }()
	old.resume()
	must(t, <-read)
}

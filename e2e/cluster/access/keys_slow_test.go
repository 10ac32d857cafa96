//go:build slow

package access

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestANameStaysWithItsKeyUntilRemoved(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	server := StartDev(t, WithKeys(keys), WithoutWork)
	node := StartClient(t, []*Agent{server}, WithKeys(keys), WithoutWork)
	inCatalog := func(want bool) {
		t.Helper()
		Eventually(t, "the catalog to change", func() error {
			r := server.Get("/v1/catalog/nodes")
			return cmp.Or(r.Err, Equal(Contains(r.Body, node.Name) == nil, want))
		})
	}
	rebuilt := NewAgent(t, WithName(node.Name), WithAddress(node.Address), WithKeys(keys), WithoutWork, Joining(server))
	refused := func(a *Agent, why string) {
		t.Helper()
		Must(t, Contains(a.Launch().Wait().Stderr, why))
	}

	Must(t, Equal(node.Terminate().Code, 0))
	inCatalog(false)
	refused(rebuilt, "belongs to another machine's key")
	node.Start()
	inCatalog(true)

	Must(t, Contains(server.Refuses("remove", server.Name), "is running"))
	Must(t, Contains(server.Refuses("remove", "nobody"), `no node "nobody"`))
	server.Muster("remove", node.Name)
	Must(t, Contains(node.Wait().Stderr, "was removed from the cluster"))
	inCatalog(false)
	refused(rebuilt, "was removed from the cluster")

	server.Muster("remove", "-free-name", node.Name)
	refused(node, "was removed from the cluster")
	rebuilt.Start()
	inCatalog(true)
}

func TestGossipCannotGiveUpANodesContainers(t *testing.T) {
	t.Parallel()
	dir := Keygen(t)
	server := StartDev(t, WithKeys(dir), WithoutWork)
	victim := StartClient(t, []*Agent{server}, WithKeys(dir))
	server.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	container := server.AwaitReady("idle", 1)[0]
	pool := newKeyHolder(t, dir, "rumour", server).gossip(server, map[string]string{"role": "node"})

	victim.Kill() // so that it cannot deny what is said of it
	Must(t, pool.RemoveFailedNode(victim.Name))
	Eventually(t, "gossip to say that it left", func() error { return Contains(server.Muster("members"), " left ") })
	Eventually(t, "the leader to count it as failed", func() error {
		var workers []struct{ Node string }
		Must(t, cmp.Or(server.Get("/v1/workers").Decode(&workers), Equal(len(workers), 1)))
		list, err := server.Containers("idle")
		return cmp.Or(err, Equal(string(list[0].Phase), "unknown"))
	})
	victim.Start()
	Must(t, Equal(server.AwaitReady("idle", 1)[0].ID, container.ID))
}

func TestRotationUnderLoadFailsNoRequest(t *testing.T) {
	t.Parallel()
	first := Keygen(t)
	servers := StartServers(t, 3, WithKeys(first), WithoutWork)
	client := StartClient(t, servers, WithKeys(first))
	client.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	container := client.AwaitReady("idle", 1)[0]

	var operator atomic.Pointer[KeyDir]
	operator.Store(&first)
	ctx, stop := context.WithCancel(t.Context())
	group, ctx := errgroup.WithContext(ctx)
	defer func() { stop(); _ = group.Wait() }()
	loads := []*keyLoad{{Agent: client}, {Agent: servers[0]}}
	for _, load := range loads {
		group.Go(func() error { return load.run(ctx, &operator) })
	}
	// Two rounds see out any request that began with the operator's earlier files.
	awaitRounds := func() {
		for _, load := range loads {
			goal := load.writes.Load() + 2
			Eventually(t, "more writes", func() error {
				if ctx.Err() != nil {
					t.Fatalf("a request failed: %v", group.Wait())
				}
				return Equal(load.writes.Load() >= goal, true)
			})
		}
	}

	keys := first
	for step := 1; step <= 3; step++ {
		next := Keygen(t, "-rotate", keys.Path("server.key"))
		for _, a := range []*Agent{servers[0], client, servers[1], servers[2]} {
			awaitRounds()
			a.InstallKeys(next)
			a.UseToken(keys.Token())
			a.Muster("reload")
		}
		if keys = next; step < 3 {
			operator.Store(&next)
		}
	}
	awaitRounds()
	stop()
	Must(t, group.Wait())

	client.UseToken(keys.Token())
	for _, load := range loads {
		Eventually(t, "a certificate from the new key", func() error { return load.GetHTTPS(keys.Trust(""), "/v1/status/leader", keys.Token()).Err })
		Must(t, Equal(load.Put("/v1/kv/late", "", "X-Consul-Token: "+first.Token()).Status, http.StatusForbidden))
		var written []string
		Must(t, client.Get("/v1/kv/"+load.Name+"/?keys").Decode(&written))
		Must(t, Equal(len(written), int(load.writes.Load())))
	}
	Must(t, Equal(client.AwaitReady("idle", 1)[0].ID, container.ID))
	Must(t, Contains(NewAgent(t, WithKeys(first), WithFlags("-join", client.Address)).Launch().Wait().Stderr, "keys of one cluster"))
	StartClient(t, servers, WithKeys(keys), WithoutWork)
}

func TestKeyedClusterReturnsAfterAllAreKilled(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	servers := StartServers(t, 3, WithKeys(keys), WithoutWork)
	client := StartClient(t, servers, WithKeys(keys), WithoutWork)
	Must(t, client.Put("/v1/kv/kept", "value").Err)
	all := append([]*Agent{client}, servers...)
	for _, a := range all {
		a.Kill()
	}
	StartAll(all...)
	LeaderOf(t, servers...)
	r := client.Get("/v1/kv/kept?raw")
	Must(t, cmp.Or(r.Err, Equal(r.Body, "value")))
	Must(t, Equal(client.Put("/v1/kv/kept", "other", "X-Consul-Token: ").Status, http.StatusForbidden))
	Must(t, Contains(client.Command("MUSTER_TOKEN=").Fails(t, "run", "--", "true"), "Permission denied"))
}

func TestKeyedServersLeaveAndJoin(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	servers := StartServers(t, 3, WithKeys(keys), WithoutWork)
	leader := LeaderOf(t, servers...)
	leader.Muster("leave")
	rest := Except(servers, leader)
	rest[0].AwaitPeers(rest...)

	// Its successor comes in by enrolment, and one that was removed does not come back.
	successor := NewAgent(t, WithFlags("-server"), WithKeys(keys), WithoutWork, Joining(rest...)).Start()
	rest[0].AwaitPeers(rest[0], rest[1], successor)
	successor.Kill()
	rest[0].Muster("remove", successor.Name)
	rest[0].AwaitPeers(rest...)
	Must(t, Contains(successor.Launch().Wait().Stderr, "was removed from the cluster"))
}

func TestReloadKeepsTheOldKeysIfTheNewAreWrong(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	server := StartDev(t, WithKeys(keys), WithoutWork)
	client := StartClient(t, []*Agent{server}, WithKeys(keys), WithoutWork)
	added := Keygen(t, "-rotate", keys.Path("server.key"))

	client.InstallKeys(Keygen(t, "-rotate", added.Path("server.key")))
	Must(t, Contains(client.Refuses("reload"), "would cut this agent off", server.Name))
	Must(t, os.WriteFile(client.KeyFile(), nil, 0o600))
	Must(t, Contains(client.Refuses("reload"), "not a key file"))
	Must(t, client.Put("/v1/kv/still", "here").Err)

	client.InstallKeys(added)
	client.Signal(syscall.SIGHUP)
	client.AwaitLog("using new keys")
}

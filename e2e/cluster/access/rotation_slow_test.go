//go:build slow

package access

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	. "github.com/muster-cluster/muster/e2e/harness"
)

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

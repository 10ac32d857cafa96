package access

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// keyLoad writes through one agent, and reads each write back over HTTPS.
type keyLoad struct {
	*Agent
	writes atomic.Int64
}

// run uses the token and the ca.pem that an operator would have at each moment.
func (l *keyLoad) run(ctx context.Context, operator *atomic.Pointer[KeyDir]) error {
	for ctx.Err() == nil {
		keys, value := *operator.Load(), strconv.FormatInt(l.writes.Load(), 10)
		path := "/v1/kv/" + l.Name + "/" + value
		if err := Fetch(l.T.Context(), http.MethodPut, "http://"+l.HTTPAddr()+path, value, http.Header{"X-Consul-Token": {keys.Token()}}).Err; err != nil {
			return err
		}
		r := l.GetHTTPS(keys.Trust(""), path+"?raw", keys.Token())
		if err := cmp.Or(r.Err, Equal(r.Body, value)); err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		l.writes.Add(1)
	}
	return nil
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
	Eventually(t, "the reload", func() error { return Contains(client.Log(), "using new keys") })
}

func TestReloadKeepsTheOldKeysIfAServiceIsWrong(t *testing.T) {
	t.Parallel()
	keys, file := Keygen(t), WriteFile(t, "agent.hcl", "")
	dev := StartDev(t, WithKeys(keys), WithoutWork, WithFlags("-config-file", file))
	before := dev.Muster("members", "-json")

	dev.InstallKeys(Keygen(t, "-rotate", keys.Path("server.key")))
	Must(t, os.WriteFile(file, []byte(`check { name = "c", ttl = "1m", service_id = "absent" }`), 0o600))
	Must(t, Contains(dev.Refuses("reload"), `"absent"`))
	Must(t, Equal(dev.Muster("members", "-json"), before))
}

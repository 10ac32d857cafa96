package e2e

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
)

// keyLoad writes through one agent, and reads each write back over HTTPS.
type keyLoad struct {
	*agent
	writes atomic.Int64
}

// run uses the token and the ca.pem that an operator would have at each moment.
func (l *keyLoad) run(ctx context.Context, operator *atomic.Pointer[keyDir]) error {
	for ctx.Err() == nil {
		keys, value := *operator.Load(), strconv.FormatInt(l.writes.Load(), 10)
		path := "/v1/kv/" + l.Name + "/" + value
		if err := fetch(l.t.Context(), http.MethodPut, "http://"+l.httpAddr()+path, value, http.Header{"X-Consul-Token": {keys.token()}}).Err; err != nil {
			return err
		}
		r := l.getHTTPS(keys.trust(""), path+"?raw", keys.token())
		if err := cmp.Or(r.Err, equal(r.Body, value)); err != nil {
			return fmt.Errorf("read %s: %w", path, err)
		}
		l.writes.Add(1)
	}
	return nil
}

func TestRotationUnderLoadFailsNoRequest(t *testing.T) {
	t.Parallel()
	first := keygen(t)
	servers := startServers(t, 3, withKeys(first), withoutWork)
	client := startClient(t, servers, withKeys(first))
	client.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	container := client.awaitReady("idle", 1)[0]

	var operator atomic.Pointer[keyDir]
	operator.Store(&first)
	ctx, stop := context.WithCancel(t.Context())
	group, ctx := errgroup.WithContext(ctx)
	defer func() { stop(); _ = group.Wait() }()
	loads := []*keyLoad{{agent: client}, {agent: servers[0]}}
	for _, load := range loads {
		group.Go(func() error { return load.run(ctx, &operator) })
	}
	// Two rounds see out any request that began with the operator's earlier files.
	awaitRounds := func() {
		for _, load := range loads {
			goal := load.writes.Load() + 2
			eventually(t, "more writes", func() error {
				if ctx.Err() != nil {
					t.Fatalf("a request failed: %v", group.Wait())
				}
				return equal(load.writes.Load() >= goal, true)
			})
		}
	}

	keys := first
	for step := 1; step <= 3; step++ {
		next := keygen(t, "-rotate", keys.path("server.key"))
		for _, a := range []*agent{servers[0], client, servers[1], servers[2]} {
			awaitRounds()
			a.installKeys(next)
			a.useToken(keys.token())
			a.muster("reload")
		}
		if keys = next; step < 3 {
			operator.Store(&next)
		}
	}
	awaitRounds()
	stop()
	must(t, group.Wait())

	client.useToken(keys.token())
	for _, load := range loads {
		eventually(t, "a certificate from the new key", func() error { return load.getHTTPS(keys.trust(""), "/v1/status/leader", keys.token()).Err })
		must(t, equal(load.put("/v1/kv/late", "", "X-Consul-Token: "+first.token()).Status, http.StatusForbidden))
		var written []string
		must(t, client.get("/v1/kv/"+load.Name+"/?keys").decode(&written))
		must(t, equal(len(written), int(load.writes.Load())))
	}
	must(t, equal(client.awaitReady("idle", 1)[0].ID, container.ID))
	must(t, contains(newAgent(t, withKeys(first), withFlags("-join", client.Address)).launch().wait().Stderr, "keys of one cluster"))
	startClient(t, servers, withKeys(keys), withoutWork)
}

func TestReloadKeepsTheOldKeysIfTheNewAreWrong(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	server := startDev(t, withKeys(keys), withoutWork)
	client := startClient(t, []*agent{server}, withKeys(keys), withoutWork)
	added := keygen(t, "-rotate", keys.path("server.key"))

	client.installKeys(keygen(t, "-rotate", added.path("server.key")))
	must(t, contains(client.refuses("reload"), "would cut this agent off", server.Name))
	must(t, os.WriteFile(client.keyFile(), nil, 0o600))
	must(t, contains(client.refuses("reload"), "not a key file"))
	must(t, client.put("/v1/kv/still", "here").Err)

	client.installKeys(added)
	client.signal(syscall.SIGHUP)
	eventually(t, "the reload", func() error { return contains(client.log(), "using new keys") })
}

func TestReloadKeepsTheOldKeysIfAServiceIsWrong(t *testing.T) {
	t.Parallel()
	keys, file := keygen(t), writeFile(t, "agent.hcl", "")
	dev := startDev(t, withKeys(keys), withoutWork, withFlags("-config-file", file))
	before := dev.muster("members", "-json")

	dev.installKeys(keygen(t, "-rotate", keys.path("server.key")))
	must(t, os.WriteFile(file, []byte(`check { name = "c", ttl = "1m", service_id = "absent" }`), 0o600))
	must(t, contains(dev.refuses("reload"), `"absent"`))
	must(t, equal(dev.muster("members", "-json"), before))
}

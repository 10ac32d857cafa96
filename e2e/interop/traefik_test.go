//go:build interop || root

package interop

import (
	"net/http"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// installed returns how to run a program that must be on PATH.
func installed(t *testing.T, name string) Invocation {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is not on PATH; .ci/install puts it in place", name)
	}
	return Invocation{Binary: path, Env: []string{"CHECKPOINT_DISABLE=1"}}
}

// traefik is a real Traefik that takes its routes from an agent's catalog.
type traefik struct {
	*Process
	address string
}

// traefikWatching has Traefik use blocking queries. Without it, it polls.
const traefikWatching = "--providers.consulcatalog.watch=true"

// startTraefik returns at once; awaitBackends waits for its routes.
func startTraefik(t *testing.T, a *Agent, flags ...string) traefik {
	t.Helper()
	address := LoopbackAddress() + ":8080"
	return traefik{address: address, Process: installed(t, "traefik").Start(t, append([]string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--entrypoints.web.address=" + address,
		"--providers.providersThrottleDuration=100ms", "--providers.consulcatalog.exposedByDefault=false",
		"--providers.consulcatalog.endpoint.address=" + a.HTTPAddr(),
	}, flags...)...)}
}

// traefikTags are the tags, as a workload file has them, that route the host shop to a fleet.
const traefikTags = "[\"traefik.enable=true\", \"traefik.http.routers.shop.rule=Host(`shop`)\"]"

// get asks for a host's front page. Any goroutine may call it.
func (p traefik) get(host string) Reply {
	return Fetch(p.T.Context(), http.MethodGet, "http://"+p.address, "", http.Header{"Host": {host}})
}

// awaitBackends waits until requests for the shop reach just those containers, which answer with their IDs.
func (p traefik) awaitBackends(containers []api.Container) {
	p.T.Helper()
	want := map[string]bool{}
	for _, c := range containers {
		want[c.ID] = true
	}
	Eventually(p.T, "Traefik's routes", func() error {
		got := map[string]bool{}
		for range 3 * (len(containers) + 1) {
			r := p.get("shop")
			if got[r.Body] = true; r.Err != nil {
				return r.Err
			}
		}
		return Equal(got, want)
	})
}

// steadyRequests asks for the shop until the test ends, and fails it for any request that is
// dropped. It returns a function that waits for a number of further answers.
func (p traefik) steadyRequests() (awaitMore func(int64)) {
	var (
		answered atomic.Int64
		ended    atomic.Bool
		asking   sync.WaitGroup
	)
	for range 2 {
		asking.Go(func() {
			for !ended.Load() {
				if r := p.get("shop"); r.Err != nil && p.T.Context().Err() == nil {
					p.T.Errorf("the request after %d was dropped: %v", answered.Load(), r.Err)
				}
				answered.Add(1)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	p.T.Cleanup(func() {
		ended.Store(true)
		asking.Wait()
		p.T.Logf("%d requests", answered.Load())
	})
	return func(more int64) {
		enough := answered.Load() + more
		Eventually(p.T, "more requests", func() error { return Equal(answered.Load() >= enough, true) })
	}
}

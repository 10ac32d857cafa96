//go:build interop

package e2e

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
)

// steadyRequests asks for a host until the test ends, and fails it for any request that is
// dropped. It returns a function that waits for a number of further answers.
func (p traefik) steadyRequests(host string) (awaitMore func(int64)) {
	var (
		answered atomic.Int64
		ended    atomic.Bool
		asking   sync.WaitGroup
	)
	for range 2 {
		asking.Go(func() {
			for !ended.Load() {
				if r := p.get(host); r.Err != nil && p.t.Context().Err() == nil {
					p.t.Errorf("the request after %d was dropped: %v", answered.Load(), r.Err)
				}
				answered.Add(1)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	p.t.Cleanup(func() {
		ended.Store(true)
		asking.Wait()
		p.t.Logf("%d requests", answered.Load())
	})
	return func(more int64) {
		enough := answered.Load() + more
		eventually(p.t, "more requests", func() error { return equal(answered.Load() >= enough, true) })
	}
}

func TestTraefikDropsNoRequestThroughARolloutADrainAndAnAgentsRestart(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	staying, leaving := startClient(t, servers), startClient(t, servers)
	staying.awaitWorker()
	leaving.awaitWorker()
	apply := func(version string) []api.Container {
		staying.muster("apply", writeWorkload(t, `fleet "web" {
  count   = 3
  command = %s
  env     = { VERSION = %q }
  spread  = "node"
  tags    = %s
  port "http" {}
  check "up" { http = "/" }
}`, webStandIn.hcl(), version, traefikTags("shop")))
		return staying.awaitReady("web", 3)
	}
	proxy := startTraefik(t, staying, traefikWatching, "--providers.providersThrottleDuration=2s") // Traefik's default
	proxy.awaitBackends("shop", apply("1"))
	awaitMore := proxy.steadyRequests("shop")

	must(t, equal(revisionsOf(apply("2")), []int{2, 2, 2}))
	must(t, contains(staying.muster("drain", leaving.Name), "waiting for", ": empty"))
	before := staying.awaitReady("web", 3)
	awaitMore(100)

	staying.kill()
	awaitMore(100)
	staying.start()
	awaitMore(1000)
	must(t, equal(processesOf(staying.awaitReady("web", 3)), processesOf(before)))
}

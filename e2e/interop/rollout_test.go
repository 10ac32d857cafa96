//go:build interop

package interop

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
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
				if r := p.get(host); r.Err != nil && p.T.Context().Err() == nil {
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

func TestTraefikDropsNoRequestThroughARolloutADrainAndAnAgentsRestart(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	staying, leaving := StartClient(t, servers), StartClient(t, servers)
	staying.AwaitWorker()
	leaving.AwaitWorker()
	apply := func(version string) []api.Container {
		staying.Muster("apply", WriteWorkload(t, `fleet "web" {
  count   = 3
  command = %s
  env     = { VERSION = %q }
  spread  = "node"
  tags    = %s
  port "http" {}
  check "up" { http = "/" }
}`, WebStandIn.HCL(), version, traefikTags("shop")))
		return staying.AwaitReady("web", 3)
	}
	proxy := startTraefik(t, staying, traefikWatching, "--providers.providersThrottleDuration=2s") // Traefik's default
	proxy.awaitBackends("shop", apply("1"))
	awaitMore := proxy.steadyRequests("shop")

	Must(t, Equal(RevisionsOf(apply("2")), []int{2, 2, 2}))
	Must(t, Contains(staying.Muster("drain", leaving.Name), "waiting for", ": empty"))
	before := staying.AwaitReady("web", 3)
	awaitMore(100)

	staying.Kill()
	awaitMore(100)
	staying.Start()
	awaitMore(1000)
	Must(t, Equal(ProcessesOf(staying.AwaitReady("web", 3)), ProcessesOf(before)))
}

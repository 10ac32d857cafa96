//go:build slow

package work

import (
	"cmp"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestServersComeBackAtOtherAddresses(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithKeys(Keygen(t)), WithoutWork)
	Must(t, servers[0].Put("/v1/kv/colour", "red").Err)
	moveTo(servers, LoopbackAddress(), LoopbackAddress(), LoopbackAddress())
	awaitVotersAt(t, servers)
	moveTo(servers, servers[1].Address, servers[2].Address, servers[0].Address)
	awaitVotersAt(t, servers)
	Must(t, cmp.Or(servers[1].HoldsKey("colour", "red"), servers[2].Put("/v1/kv/colour", "blue").Err))

	servers[0].Kill()
	servers[1].Kill()
	Eventually(t, "the way out to be named", func() error { return Contains(servers[2].Try("kv", "put", "k", "v").Stderr, "operator recover") })
}

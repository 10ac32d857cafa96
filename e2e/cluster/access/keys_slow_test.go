//go:build slow

package access

import (
	"cmp"
	"testing"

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

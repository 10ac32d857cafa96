//go:build root

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestAClaimedServerOutlastsAPartition(t *testing.T) {
	t.Parallel()
	network := newLAN(t)
	machine := func(h *host, options ...option) *agent {
		on := func(a *agent) { a.Name, a.Address, a.ClientAddress = h.Port, h.Address, "127.0.0.1" }
		return newAgent(t, append([]option{on, withPrefix(h.prefix()...), withFlags("-insecure")}, options...)...).start()
	}
	server := machine(network.addHost("10.7.0.1"), withFlags("-server", "-bootstrap-expect=1"))
	far := network.addHost("10.7.0.2")
	node := machine(far, joining(server), withFlags("-work"))
	eventually(t, "a leader", func() error { return equal(server.try("status").Code, 0) })
	server.muster("apply", witnessFleet(t, "arena", 1, `lost_after = "1s"`))
	var claim api.Claim
	must(t, json.Unmarshal([]byte(server.muster("claim", "arena", "-key", "final")), &claim))
	game := node.witnessOf(claim.ID, claim.Ports)
	game.client = &http.Client{Transport: far.transport(), Timeout: waitLimit}

	network.ip("link set %s down", far.Port)
	eventually(t, "the leader to give up on it", func() error {
		return contains(strings.Join(strings.Fields(server.muster("status", "arena", "-json")), ""), `"Phase":"unknown"`, `"Draining":true`)
	})
	game.undisturbed("Allocated", "a partition")
	network.ip("link set %s up", far.Port)
	// It has had no replacement, so it is kept, and hears nothing of its removal.
	eventually(t, "it to be kept", func() error {
		return contains(strings.Join(strings.Fields(server.muster("status", "arena", "-json")), ""), `"Phase":"running"`, `"Draining":false`)
	})
	game.undisturbed("Allocated", "the end of a partition")
	must(t, equal(strings.Contains(game.output(), "NotInService true"), false))
	must(t, contains(server.muster("claim", "arena", "-key", "final"), claim.ClaimID))
	server.muster("release", claim.ClaimID)
	game.awaitOutput("signal: terminated")
}

// visitorStandIn prints the status that each URL gives it, or 0 if it is shut out.
var visitorStandIn = declareStandIn("visitor", func(urls []string) error {
	for _, url := range urls {
		fmt.Println(fetch(context.Background(), http.MethodGet, url, "", nil).Status)
	}
	return nil
})

func TestAnSDKIsClosedToOtherApplications(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1)[0]
	a.muster("apply", writeWorkload(t, "fleet \"arena\" {\nsdk = \"carrier\"\ncommand = %s\n}", idleStandIn.hcl("$(CARRIER_SDK_HTTP_PORT)")))
	var port string
	eventually(t, "its port", func() error {
		port = a.try("logs", "arena").Stdout
		return contains(port, "\n")
	})
	visit := visitorStandIn.argv("http://127.0.0.1:" + strings.TrimSpace(port) + "/gameserver")
	must(t, cmp.Or(
		equal(a.muster(append([]string{"exec", a.awaitReady("arena", 1)[0].ID, "--"}, visit...)...), "200\n"),
		equal(a.muster(append([]string{"run", "--"}, visit...)...), "0\n"),
	))
}

//go:build root

package games

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAClaimedServerOutlastsAPartition(t *testing.T) {
	t.Parallel()
	network := NewLAN(t)
	machine := func(h *Host, options ...Option) *Agent {
		on := func(a *Agent) { a.Name, a.Address, a.ClientAddress = h.Port, h.Address, "127.0.0.1" }
		return NewAgent(t, append([]Option{on, WithPrefix(h.Prefix()...), WithFlags("-insecure")}, options...)...).Start()
	}
	server := machine(network.AddHost("10.7.0.1"), WithFlags("-server", "-bootstrap-expect=1"))
	far := network.AddHost("10.7.0.2")
	node := machine(far, Joining(server), WithFlags("-work"))
	Eventually(t, "a leader", func() error { return Equal(server.Try("status").Code, 0) })
	server.Muster("apply", WitnessFleet(t, "arena", 1, `lost_after = "1s"`))
	var claim api.Claim
	Must(t, json.Unmarshal([]byte(server.Muster("claim", "arena", "-key", "final")), &claim))
	game := node.WitnessOf(claim.ID, claim.Ports)
	game.Client = &http.Client{Transport: far.Transport(), Timeout: WaitLimit}

	network.IP("link set %s down", far.Port)
	Eventually(t, "the leader to give up on it", func() error {
		return Contains(strings.Join(strings.Fields(server.Muster("status", "arena", "-json")), ""), `"Phase":"unknown"`, `"Draining":true`)
	})
	game.Undisturbed("Allocated", "a partition")
	network.IP("link set %s up", far.Port)
	// It has had no replacement, so it is kept, and hears nothing of its removal.
	Eventually(t, "it to be kept", func() error {
		return Contains(strings.Join(strings.Fields(server.Muster("status", "arena", "-json")), ""), `"Phase":"running"`, `"Draining":false`)
	})
	game.Undisturbed("Allocated", "the end of a partition")
	Must(t, Equal(strings.Contains(game.Output(), "NotInService true"), false))
	Must(t, Contains(server.Muster("claim", "arena", "-key", "final"), claim.ClaimID))
	server.Muster("release", claim.ClaimID)
	game.AwaitOutput("signal: terminated")
}

// visitorStandIn prints the status that each URL gives it, or 0 if it is shut out.
var visitorStandIn = DeclareStandIn("visitor", func(urls []string) error {
	for _, url := range urls {
		fmt.Println(Fetch(context.Background(), http.MethodGet, url, "", nil).Status)
	}
	return nil
})

func TestAnSDKIsClosedToOtherApplications(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", WriteWorkload(t, "fleet \"arena\" {\nsdk = \"carrier\"\ncommand = %s\n}", IdleStandIn.HCL("$(CARRIER_SDK_HTTP_PORT)")))
	var port string
	Eventually(t, "its port", func() error {
		port = a.Try("logs", "arena").Stdout
		return Contains(port, "\n")
	})
	visit := visitorStandIn.Argv("http://127.0.0.1:" + strings.TrimSpace(port) + "/gameserver")
	Must(t, cmp.Or(
		Equal(a.Muster(append([]string{"exec", a.AwaitReady("arena", 1)[0].ID, "--"}, visit...)...), "200\n"),
		Equal(a.Muster(append([]string{"run", "--"}, visit...)...), "0\n"),
	))
}

// The game has changed users, so its uid is not the application's.
func TestAGameInAnImageHasBothSDKs(t *testing.T) {
	t.Parallel()
	programs := OpenDir(t, Sandbox(t), "programs")
	Must(t, os.Link(StandInBinary, filepath.Join(programs, "game")))
	a := StartImageNode(t, "-allow-path", programs)
	image := StartRegistry(t).Push("arena:1", ShellImage(t, LibrariesOf(StandInBinary), ProgramsLayer(t, "setpriv")))
	a.Muster("apply", WriteWorkload(t, `fleet "arena" {
		%s
		sdk            = "agones"
		shutdown_delay = "0s"
		mount "/opt" { source = %q }
		port "http" {}
		health { failures = 20 }
	}`, image+Script(fmt.Sprint("exec setpriv --reuid 33 /opt/game ", StandInArg, " ", WitnessStandIn, " ready")), programs))

	claim := a.Claim("arena", api.ClaimRequest{})
	game := a.WitnessOf(claim.ID, claim.Ports)
	game.Open("loaded")
	a.Muster("scale", "arena", "0")
	game.AwaitOutput("carrier: NotInService true")
	game.Undisturbed("Allocated", "a scale to 0")
	game.Call("POST /agones/shutdown", "{}")
	game.AwaitOutput("signal: terminated")
	a.AwaitContainer(claim.ID, "removed", IsEnded)
}

//go:build root

package games

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAGameInAnImageHasBothSDKs(t *testing.T) {
	t.Parallel()
	programs := OpenDir(t, Sandbox(t), "programs")
	Must(t, os.Link(StandInBinary, filepath.Join(programs, "game")))
	a := StartImageNode(t, "-allow-path", programs)
	image := StartRegistry(t).Push("arena:1", ShellImage(t, LibrariesOf(StandInBinary)))
	a.Muster("apply", WriteWorkload(t, `fleet "arena" {
		%s
		sdk            = "agones"
		shutdown_delay = "0s"
		mount "/opt" { source = %q }
		port "http" {}
		health { failures = 20 }
	}`, image+Script(fmt.Sprint("exec /opt/game ", StandInArg, " ", WitnessStandIn, " ready")), programs))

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

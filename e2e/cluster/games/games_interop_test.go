//go:build interop

package games

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAgonesNodeSDKInAContainer(t *testing.T) {
	t.Parallel()
	script, err := filepath.Abs("testdata/agones_every_call.js")
	Must(t, err)
	dev := StartDev(t)
	dev.Muster("apply", "-detach", WriteWorkload(t, `fleet "arena" {
		sdk = "agones"
		command = ["node", %q]
		env = { NODE_PATH = %q }
		port "game" { protocol = "udp" }
		counter "rooms" { capacity = 3 }
		list "maps" { capacity = 2 }
	}`, script, os.Getenv("NODE_PATH")))
	game := awaitRunningOne(dev, "arena")
	id := game.ID
	Eventually(t, "the script to wait for a claim", func() error {
		logs := dev.Try("logs", id)
		return Contains(logs.Stdout+logs.Stderr, "waiting for a claim")
	})
	claim := dev.Claim("arena", api.ClaimRequest{Wait: api.Duration(WaitLimit), Patch: api.Patch{Labels: map[string]string{"match": "final"}}})
	Must(t, Equal(claim.ID, id))
	Must(t, syscall.Kill(game.Process.PID, syscall.SIGUSR2))
	ended := dev.AwaitContainer(id, "done", IsEnded)
	Must(t, cmp.Or(Contains(dev.Muster("logs", id), "made all 31 calls"), Equal(ended.Process.Exit.Code, 0)))
}

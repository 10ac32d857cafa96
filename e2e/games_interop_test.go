//go:build interop

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func TestAgonesNodeSDKInAContainer(t *testing.T) {
	t.Parallel()
	script, err := filepath.Abs("testdata/agones_every_call.js")
	must(t, err)
	dev := startDev(t)
	dev.muster("apply", "-detach", writeWorkload(t, `fleet "arena" {
		sdk = "agones"
		command = ["node", %q]
		env = { NODE_PATH = %q }
		port "game" { protocol = "udp" }
		counter "rooms" { capacity = 3 }
		list "maps" { capacity = 2 }
	}`, script, os.Getenv("NODE_PATH")))
	game := dev.awaitRunningOne("arena")
	id := game.ID
	eventually(t, "the script to wait for a claim", func() error {
		logs := dev.try("logs", id)
		return contains(logs.Stdout+logs.Stderr, "waiting for a claim")
	})
	claim := dev.claim("arena", api.ClaimRequest{Wait: api.Duration(waitLimit), Patch: api.Patch{Labels: map[string]string{"match": "final"}}})
	must(t, equal(claim.ID, id))
	must(t, syscall.Kill(game.Process.PID, syscall.SIGUSR2))
	ended := dev.awaitContainer(id, "done", isEnded)
	must(t, cmp.Or(contains(dev.muster("logs", id), "made all 31 calls"), equal(ended.Process.Exit.Code, 0)))
}

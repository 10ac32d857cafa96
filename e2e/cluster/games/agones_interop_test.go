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

func TestAgonesNodeSDKAgainstSDKLocal(t *testing.T) {
	t.Parallel()
	script, err := filepath.Abs("testdata/agones_every_call.js")
	Must(t, err)
	node := Invocation{Binary: "node"}
	if r := node.Run(t, "-e", `require("@google-cloud/agones-sdk")`); r.Code != 0 {
		t.Fatalf("install @google-cloud/agones-sdk@1.61.0 with npm, and put its node_modules in NODE_PATH: %s", r)
	}
	sdk := StartLocalSDK(t, "-counter", "rooms=3", "-list", "maps=2")
	game := node.WithEnv(sdk.Env...).Start(t, script)
	game.AwaitOutput("waiting for a claim")
	sdk.Order("claim", "-label", "match=final")
	game.Signal(syscall.SIGUSR2)
	if r := game.Wait(); r.Code != 0 || Contains(r.Stdout, "made all 31 calls") != nil {
		t.Fatal(r)
	}
	Must(t, Contains(sdk.Output(), `label agones.dev/sdk-map = "dust"`, "is reserved", "is shutdown"))
}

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

//go:build interop

package games

import (
	"path/filepath"
	"syscall"
	"testing"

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
	Eventually(t, "the script to wait for a claim", func() error {
		if game.Exited() {
			t.Fatal(game.Wait())
		}
		return Contains(game.Output(), "waiting for a claim")
	})
	sdk.Order("claim", "-label", "match=final")
	game.Signal(syscall.SIGUSR2)
	if r := game.Wait(); r.Code != 0 || Contains(r.Stdout, "made all 31 calls") != nil {
		t.Fatal(r)
	}
	Must(t, Contains(sdk.Output(), `label agones.dev/sdk-map = "dust"`, "is reserved", "is shutdown"))
}

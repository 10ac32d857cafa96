package games

import (
	"fmt"
	"net"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// startLocalArena returns once the game is ready.
func startLocalArena(t *testing.T, env ...string) (sdk *LocalSDK, game *Process, address string) {
	t.Helper()
	binary := Build(t, "examples/arena")
	sdk, address = StartLocalSDK(t, "-readiness-gates=loaded", "-deletable-gates=retired"), LoopbackAddress()
	game = Invocation{Binary: binary, Env: sdk.Env}.WithEnv(env...).WithEnv("MUSTER_ADDRESS="+address, "MUSTER_PORT_GAME=7777").Start(t)
	sdk.AwaitOutput("condition loaded = true", "is ready")
	return sdk, game, address + ":7777"
}

// arenaPlayer returns a function that sends a line, unless it is empty, and returns the next that it gets.
func arenaPlayer(t *testing.T, address string) func(line string) string {
	conn, err := net.Dial("udp", address)
	Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return func(line string) string {
		t.Helper()
		Must(t, conn.SetDeadline(time.Now().Add(WaitLimit)))
		if line != "" {
			_, err := fmt.Fprintln(conn, line)
			Must(t, err)
		}
		answer := make([]byte, 1024)
		n, err := conn.Read(answer)
		Must(t, err)
		return string(answer[:n])
	}
}

func TestArenaRetiresWithoutAMatch(t *testing.T) {
	t.Parallel()
	for order, why := range map[string]string{"drain": "out of service, and idle", "claim": "no player has sent anything"} {
		sdk, game, _ := startLocalArena(t, "ARENA_PATIENCE=10ms")
		sdk.Order(order)
		sdk.AwaitOutput("condition retired = true")
		Must(t, Contains(game.Log(), why))
	}
}

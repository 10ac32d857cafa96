package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// arenaBinary builds the example game, where a container can run it under any uid.
var arenaBinary = sync.OnceValues(func() (string, error) {
	path := filepath.Join(runDir, "arena-server")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, moduleRoot+"/examples/arena").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the arena: %w\n%s", err, output)
	}
	return path, nil
})

// startLocalArena returns once the game is ready.
func startLocalArena(t *testing.T, env ...string) (sdk *localSDK, game *process, address string) {
	t.Helper()
	binary, err := arenaBinary()
	must(t, err)
	sdk, address = startLocalSDK(t, "-readiness-gates=loaded", "-deletable-gates=retired"), loopbackAddress()
	game = invocation{Binary: binary, Env: sdk.env}.withEnv(env...).withEnv("MUSTER_ADDRESS="+address, "MUSTER_PORT_GAME=7777").start(t)
	sdk.awaitOutput("condition loaded = true", "is ready")
	return sdk, game, address + ":7777"
}

// arenaPlayer returns a function that sends a line, unless it is empty, and returns the next that it gets.
func arenaPlayer(t *testing.T, address string) func(line string) string {
	conn, err := net.Dial("udp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return func(line string) string {
		t.Helper()
		must(t, conn.SetDeadline(time.Now().Add(waitLimit)))
		if line != "" {
			_, err := fmt.Fprintln(conn, line)
			must(t, err)
		}
		answer := make([]byte, 1024)
		n, err := conn.Read(answer)
		must(t, err)
		return string(answer[:n])
	}
}

func TestArenaFinishesItsMatchWhileDraining(t *testing.T) {
	t.Parallel()
	sdk, game, address := startLocalArena(t, "ARENA_VERSION=7", "MAP=sand")
	must(t, contains(sdk.order("claim", "-json"), `"carrier.ocgi.dev/sdk-version":"7"`))
	sdk.order("drain")
	eventually(t, "the game to notice", func() error { return contains(game.log(), "the match goes on") })
	ann, bob := arenaPlayer(t, address), arenaPlayer(t, address)
	must(t, equal(ann("version"), "arena 7\n"))
	must(t, contains(ann("hit"), "join NAME"))
	must(t, contains(ann("join ann")+bob("join bob"), "welcome to sand, ann", "welcome to sand, bob"))
	must(t, equal(ann("hit")+bob("hit")+ann("hit"), "ann has 1 of 3\nbob has 1 of 3\nann has 2 of 3\n"))
	must(t, equal(contains(sdk.output(), "retired") == nil, false))
	must(t, equal(ann("hit")+bob(""), "ann wins\nann wins\n"))
	sdk.awaitOutput("condition retired = true", "would now send SIGTERM")
	must(t, equal(game.terminate().Code, 0))
}

func TestArenaRetiresWithoutAMatch(t *testing.T) {
	t.Parallel()
	for order, why := range map[string]string{"drain": "out of service, and idle", "claim": "no player has sent anything"} {
		sdk, game, _ := startLocalArena(t, "ARENA_PATIENCE=10ms")
		sdk.order(order)
		sdk.awaitOutput("condition retired = true")
		must(t, contains(game.log(), why))
	}
}

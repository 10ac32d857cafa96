package games

import (
	"cmp"
	"fmt"
	"net"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestSDKLocalPlaysTheCluster(t *testing.T) {
	t.Parallel()
	sdk := StartLocalSDK(t, "-readiness-gates=", "-port", "game=7001", "-port", "voice=7002-7005/tcp")
	Must(t, Contains(sdk.Refuses("release"), "no claim to end"))
	Must(t, Equal(sdk.Order("claim", "-label", "map=dust"), "game 127.0.0.1:7001\nvoice 127.0.0.1:7002\n"))
	Must(t, Contains(sdk.Refuses("claim"), "the only one is allocated"))
	sdk.Order("drain")
	Must(t, Contains(sdk.Output(), `label map = "dust"`, "is allocated, and draining"))
	Must(t, Equal(Contains(sdk.Output(), "SIGTERM") == nil, false))
	sdk.Order("release")
	Must(t, Contains(sdk.Output(), "would now send SIGTERM"))
	sdk.Order("reset")
	Must(t, Contains(sdk.Order("claim", "-json"), `"labels":{"agones.dev/fleet":"local"}`))
	r := sdk.Interrupt()
	Must(t, cmp.Or(Equal(r.Code, 0), Equal(r.Stderr, "")))
}

func TestSDKLocalOnItsUsualPorts(t *testing.T) {
	t.Parallel()
	address := LoopbackAddress()
	sdk := &LocalSDK{Process: Invocation{}.Start(t, "sdk", "local", "-bind", address)}
	sdk.AwaitOutput("CARRIER_SDK_GRPC_PORT=9020", "CARRIER_SDK_HTTP_PORT=9021", "AGONES_SDK_GRPC_PORT=9357", "AGONES_SDK_HTTP_PORT=9358", "Ctrl-C")
	Must(t, Contains(Invocation{}.Fails(t, "sdk", "claim", "-bind", address), "not ready until"))
	Must(t, Fetch(t.Context(), "POST", "http://"+address+":9358/ready", "{}", nil).Decode(new(struct{})))
	Must(t, Equal(Invocation{}.OK(t, "sdk", "claim", "-bind", address), "game 127.0.0.1:7777\n"))
	Must(t, Contains(Invocation{}.Fails(t, "sdk", "local", "-bind", address), address+":9020", "in use", "give another"))
	sdk.Interrupt()
	Must(t, Contains(Invocation{}.Fails(t, "sdk", "drain", "-bind", address), "start `muster sdk local`"))
	for flag, want := range map[string]string{
		"-list=players=1001": "outside 0 to 1000", "-counter=rooms": "NAME=CAPACITY", "-counter=rooms=x": "whole number", "-port=game=9-3": "is not a port",
	} {
		Must(t, Contains(Invocation{}.Fails(t, "sdk", "local", "-bind", address, flag), want))
	}
}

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

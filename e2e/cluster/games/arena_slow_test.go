//go:build slow

package games

import (
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestArenaFinishesItsMatchWhileDraining(t *testing.T) {
	t.Parallel()
	sdk, game, address := startLocalArena(t, "ARENA_VERSION=7", "MAP=sand")
	Must(t, Contains(sdk.Order("claim", "-json"), `"carrier.ocgi.dev/sdk-version":"7"`))
	sdk.Order("drain")
	game.AwaitLog("the match goes on")
	ann, bob := arenaPlayer(t, address), arenaPlayer(t, address)
	Must(t, Equal(ann("version"), "arena 7\n"))
	Must(t, Contains(ann("hit"), "join NAME"))
	Must(t, Contains(ann("join ann")+bob("join bob"), "welcome to sand, ann", "welcome to sand, bob"))
	Must(t, Equal(ann("hit")+bob("hit")+ann("hit"), "ann has 1 of 3\nbob has 1 of 3\nann has 2 of 3\n"))
	Must(t, Equal(Contains(sdk.Output(), "retired") == nil, false))
	Must(t, Equal(ann("hit")+bob(""), "ann wins\nann wins\n"))
	sdk.AwaitOutput("condition retired = true", "would now send SIGTERM")
	Must(t, Equal(game.Terminate().Code, 0))
}

package cluster

import (
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestPausedLeaderGivesNoOldConsistentRead(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	old := LeaderOf(t, servers...)
	Must(t, old.Put("/v1/kv/colour", "red").Err)
	Must(t, old.HoldsKey("colour", "red", "consistent"))

	old.Pause()
	Must(t, LeaderOf(t, Except(servers, old)...).Put("/v1/kv/colour", "blue").Err)
	read := make(chan error, 1)
	go func() { read <- old.HoldsKey("colour", "blue", "consistent") }()
	old.Resume()
	Must(t, <-read)
}

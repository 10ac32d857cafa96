//go:build soak

package cluster

import (
	"cmp"
	"strconv"
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// The leader keeps only a moment's worth of its log, which is much less than a snapshot takes.
func TestFollowerCatchesUpWithALargeStateUnderLoad(t *testing.T) {
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=200", "-raft-snapshot-interval=50ms", "-raft-trailing-logs=200"))
	follower := Except(servers, LeaderOf(t, servers...))[0]
	others := Except(servers, follower)
	follower.Kill()
	for n := range 256 {
		Must(t, others[0].Put("/v1/kv/large/"+strconv.Itoa(n), strings.Repeat("x", 500<<10)).Err)
	}
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 64, others)
	acknowledged.awaitMore(t, 3000)

	follower.Start()
	Eventually(t, "the follower to catch up", func() error { return follower.Get("/v1/agent/ready").Err })
	Must(t, others[0].Put("/v1/kv/last", "under load").Err)
	Eventually(t, "the follower to keep up", func() error {
		return cmp.Or(follower.HoldsKey("last", "under load", "stale"), hasSnapshot(follower))
	})
	t.Logf("it took %d snapshots, during %d writes", strings.Count(follower.Log(), "Installed remote snapshot"), acknowledged.count())
	stop()
	acknowledged.auditAll(t, servers)
}

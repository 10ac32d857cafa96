//go:build slow

package cluster

import (
	"cmp"
	"errors"
	"strconv"
	"syscall"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestAcknowledgedWritesSurviveSIGKILL(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=100", "-raft-snapshot-interval=50ms"))
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 12, servers)
	acknowledged.awaitMore(t, 300)
	LeaderOf(t, servers...).Kill()
	acknowledged.awaitMore(t, 300)
	for _, server := range servers {
		server.Signal(syscall.SIGKILL)
	}
	stop()
	for _, server := range servers {
		server.Wait()
	}

	StartAll(servers...)
	Must(t, acknowledged.audit(LeaderOf(t, servers...), "consistent"))
	for _, server := range servers {
		Eventually(t, server.Name+" to catch up", func() error { return acknowledged.audit(server, "stale") })
	}
}

func TestLateServerCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	const keys = 64
	founder := StartServers(t, 1, WithoutWork, eagerCompaction)[0]
	founder.RegisterInstance("db-1", "db", 5432)
	for n := range keys {
		Must(t, founder.Put("/v1/kv/"+strconv.Itoa(n), strconv.Itoa(n)).Err)
	}
	Eventually(t, "a snapshot", func() error { return hasSnapshot(founder) })

	// Its own threshold is far off, so any snapshot that it has was sent to it.
	late := NewAgent(t, WithoutWork, WithFlags("-server"), Joining(founder)).Start()
	Must(t, founder.Put("/v1/kv/last", "after the snapshot").Err)
	Eventually(t, "the late server to catch up", func() error {
		// Until it has, it passes even stale reads to the leader, whose last contact is 0.
		r := late.Get("/v1/kv/last?stale")
		if r.Header.Get("X-Consul-LastContact") == "0" {
			return errors.New("the leader answered")
		}
		return cmp.Or(r.Err, hasSnapshot(late))
	})
	founder.Kill()
	for n := range keys {
		Must(t, late.HoldsKey(strconv.Itoa(n), strconv.Itoa(n), "stale"))
	}
	Must(t, Contains(late.Get("/v1/catalog/service/db?stale").Body, "db-1"))
}

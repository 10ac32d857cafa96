//go:build slow

package cluster

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestDamagedServerStopsAndNamesTheWayBack(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork, WithFlags("-raft-snapshot-threshold=16", "-raft-snapshot-interval=50ms"))
	victim := Except(servers, LeaderOf(t, servers...))[0]
	var acknowledged ledger
	stop := acknowledged.keepWriting(t, 2, servers)
	acknowledged.awaitMore(t, 40)
	Eventually(t, "a snapshot", func() error { return Contains(ReadText(snapshotOf(victim)), "ledger/") })
	stop()
	victim.Terminate()

	dir := filepath.Join(victim.DataDir, "raft")
	for _, path := range []string{snapshotOf(victim), logOf(victim)} {
		alterFile(t, path, "ledger/", "ledgar/")
		r := victim.Launch().Wait()
		Must(t, cmp.Or(Equal(r.Code, 1), Contains(r.Stderr, path+" is damaged", "remove-peer", "move "+dir+" away")))
		Must(t, Contains(Invocation{}.Fails(t, "operator", "recover", "-data-dir", victim.DataDir, "-yes"), path+" is damaged"))
		alterFile(t, path, "ledgar/", "ledger/")
	}

	Except(servers, victim)[0].Muster("operator", "raft", "remove-peer", victim.Name)
	Must(t, os.Rename(dir, dir+".damaged"))
	victim.Start()
	acknowledged.auditAll(t, servers)
}

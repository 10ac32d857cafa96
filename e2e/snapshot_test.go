package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func (a *agent) saveSnapshot() string {
	a.t.Helper()
	path := filepath.Join(sandbox(a.t), rand.Text()+".snap")
	a.muster("snapshot", "save", path)
	return path
}

func TestRestoreGoesBackWakesWatchersAndKeepsContainers(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withoutWork)
	client := startClient(t, servers)
	client.muster("apply", writeWorkload(t, `fleet "idle" { command = %s }`, idleStandIn.hcl()))
	kept := client.awaitReady("idle", 1)
	must(t, client.put("/v1/kv/colour", "old").Err)
	whole := readText(client.saveSnapshot())
	// More than one piece's worth, which does not compress.
	bulk := make([]byte, 360_000)
	for n := range 3 {
		rand.Read(bulk)
		must(t, client.put(fmt.Sprint("/v1/kv/bulk/", n), string(bulk)).Err)
	}
	snapshot := client.saveSnapshot()
	must(t, contains(client.muster("snapshot", "inspect", "-json", snapshot), `"kv": 4`, `"applications": 1`))

	must(t, client.put("/v1/kv/colour", "new").Err)
	must(t, client.put("/v1/kv/later", "x").Err)
	client.muster("apply", writeWorkload(t, `fleet "later" { command = %s }`, idleStandIn.hcl()))
	later := client.awaitReady("later", 1)[0]

	flipped := []byte(whole)
	flipped[len(flipped)/2] ^= 1
	for name, bad := range map[string]string{"truncated": whole[:len(whole)-1], "altered": string(flipped), "extended": whole + "x", "empty": ""} {
		must(t, equal(client.put("/v1/snapshot", bad).Status, http.StatusBadRequest))
		must(t, contains(client.refuses("snapshot", "restore", writeFile(t, name, bad)), "nothing has changed"))
	}
	must(t, client.holdsKey("colour", "new"))

	before := client.get("/v1/kv/later").index()
	blocked := []<-chan reply{blockOn(t, client, "/v1/kv/colour?raw"), blockOn(t, servers[0], "/v1/kv/colour?raw&stale"), blockOn(t, servers[1], "/v1/kv/colour?raw")}
	client.muster("snapshot", "restore", snapshot)
	for _, woken := range blocked {
		r := <-woken
		must(t, equal(r.Body, "old"))
		must(t, equal(r.index() > before, true))
	}
	must(t, equal(client.get("/v1/kv/later").Status, http.StatusNotFound))
	must(t, client.holdsKey("bulk/2", string(bulk)))
	eventually(t, "the later fleet's process to be stopped", func() error { return equal(processRuns(later.Process.PID), false) })
	must(t, equal(processesOf(client.awaitReady("idle", 1)), processesOf(kept)))

	leaderOf(t, servers...).kill()
	client.muster("scale", "idle", "2")
	client.awaitReady("idle", 2)
	must(t, client.holdsKey("colour", "old"))
}

func TestSnapshotRestoresIntoANewCluster(t *testing.T) {
	t.Parallel()
	old, worker := startKeyed(t)
	token := old.newToken("ann", `key_prefix "" { policy = "read" }`)
	old.muster("apply", writeWorkload(t, "fleet \"idle\" {\n command = %s\n lost_after = \"1s\"\n}", idleStandIn.hcl()))
	old.registerInstance("box", "db", 5432)
	for n := range 300 {
		must(t, old.put("/v1/kv/count", fmt.Sprint(n)).Err)
	}
	savedAt, snapshot := old.get("/v1/kv/count").index(), old.saveSnapshot()
	old.kill()
	worker.kill()

	server, client := startKeyed(t)
	client.muster("snapshot", "restore", snapshot)
	must(t, equal(client.get("/v1/kv/count?raw", sending(token.SecretID)).Body, "299"))
	must(t, contains(client.get("/v1/catalog/service/db").Body, "5432"))
	eventually(t, "the fleet to move to the new node", func() error {
		containers, err := client.containers("idle")
		return cmp.Or(err, equal(slices.ContainsFunc(containers, func(c api.Container) bool { return c.Ready && c.Node == client.Name }), true))
	})
	must(t, equal(client.get("/v1/status/peers").Body, `["`+server.Address+`:8300"]`))

	// The new log is far shorter than the old, and its writes must still count as later.
	must(t, equal(client.put(fmt.Sprint("/v1/kv/count?cas=", savedAt), "next").Body, "true"))
	server.restart()
	must(t, client.holdsKey("count", "next"))
	must(t, equal(client.get("/v1/kv/count").index() > savedAt, true))
}

func TestServerSavesOnAScheduleAndKeepsTheLast(t *testing.T) {
	t.Parallel()
	dir := sandbox(t)
	foreign := filepath.Join(dir, "mine.snap")
	must(t, os.WriteFile(foreign, nil, 0o600))
	server := startServers(t, 1, withoutWork, withFlags("-snapshot-interval=1s", "-snapshot-retain=2", "-snapshot-dir", dir))[0]
	var saved []string
	for round := 1; round <= 3; round++ {
		must(t, server.put(fmt.Sprint("/v1/kv/", round), "x").Err)
		eventually(t, "a snapshot with the write", func() error {
			if saved, _ = filepath.Glob(filepath.Join(dir, server.Name+"-*.snap")); len(saved) == 0 || len(saved) > 2 {
				return fmt.Errorf("there are %q", saved)
			}
			return contains(server.try("snapshot", "inspect", "-json", saved[len(saved)-1]).Stdout, fmt.Sprint(`"kv": `, round))
		})
	}
	must(t, equal(len(saved), 2))
	_, err := os.Stat(foreign)
	must(t, err)
}

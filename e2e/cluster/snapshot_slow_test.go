//go:build slow

package cluster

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
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestRestoreGoesBackWakesWatchersAndKeepsContainers(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	client := StartClient(t, servers)
	client.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	kept := client.AwaitReady("idle", 1)
	Must(t, client.Put("/v1/kv/colour", "old").Err)
	whole := ReadText(client.SaveSnapshot())
	// More than one piece's worth, which does not compress.
	bulk := make([]byte, 360_000)
	for n := range 3 {
		rand.Read(bulk)
		Must(t, client.Put(fmt.Sprint("/v1/kv/bulk/", n), string(bulk)).Err)
	}
	snapshot := client.SaveSnapshot()
	Must(t, Contains(client.Muster("snapshot", "inspect", "-json", snapshot), `"kv": 4`, `"applications": 1`))

	Must(t, client.Put("/v1/kv/colour", "new").Err)
	Must(t, client.Put("/v1/kv/later", "x").Err)
	client.Muster("apply", WriteWorkload(t, `fleet "later" { command = %s }`, IdleStandIn.HCL()))
	later := client.AwaitReady("later", 1)[0]

	flipped := []byte(whole)
	flipped[len(flipped)/2] ^= 1
	for name, bad := range map[string]string{"truncated": whole[:len(whole)-1], "altered": string(flipped), "extended": whole + "x", "empty": ""} {
		Must(t, Equal(client.Put("/v1/snapshot", bad).Status, http.StatusBadRequest))
		Must(t, Contains(client.Refuses("snapshot", "restore", WriteFile(t, name, bad)), "nothing has changed"))
	}
	Must(t, client.HoldsKey("colour", "new"))

	before := client.Get("/v1/kv/later").Index()
	blocked := []<-chan Reply{BlockOn(t, client, "/v1/kv/colour?raw"), BlockOn(t, servers[0], "/v1/kv/colour?raw&stale"), BlockOn(t, servers[1], "/v1/kv/colour?raw")}
	client.Muster("snapshot", "restore", snapshot)
	for _, woken := range blocked {
		r := <-woken
		Must(t, Equal(r.Body, "old"))
		Must(t, Equal(r.Index() > before, true))
	}
	Must(t, Equal(client.Get("/v1/kv/later").Status, http.StatusNotFound))
	Must(t, client.HoldsKey("bulk/2", string(bulk)))
	Eventually(t, "the later fleet's process to be stopped", func() error { return Equal(ProcessRuns(later.Process.PID), false) })
	Must(t, Equal(ProcessesOf(client.AwaitReady("idle", 1)), ProcessesOf(kept)))

	LeaderOf(t, servers...).Kill()
	client.Muster("scale", "idle", "2")
	client.AwaitReady("idle", 2)
	Must(t, client.HoldsKey("colour", "old"))
}

func TestSnapshotRestoresIntoANewCluster(t *testing.T) {
	t.Parallel()
	old, worker := StartKeyed(t)
	token := old.NewToken("ann", `key_prefix "" { policy = "read" }`)
	old.Muster("apply", WriteWorkload(t, "fleet \"idle\" {\n command = %s\n lost_after = \"1s\"\n}", IdleStandIn.HCL()))
	old.RegisterInstance("box", "db", 5432)
	for n := range 300 {
		Must(t, old.Put("/v1/kv/count", fmt.Sprint(n)).Err)
	}
	savedAt, snapshot := old.Get("/v1/kv/count").Index(), old.SaveSnapshot()
	old.Kill()
	worker.Kill()

	server, client := StartKeyed(t)
	client.Muster("snapshot", "restore", snapshot)
	Must(t, Equal(client.Get("/v1/kv/count?raw", Sending(token.SecretID)).Body, "299"))
	Must(t, Contains(client.Get("/v1/catalog/service/db").Body, "5432"))
	Eventually(t, "the fleet to move to the new node", func() error {
		containers, err := client.Containers("idle")
		return cmp.Or(err, Equal(slices.ContainsFunc(containers, func(c api.Container) bool { return c.Ready && c.Node == client.Name }), true))
	})
	Must(t, Equal(client.Get("/v1/status/peers").Body, `["`+server.Address+`:8300"]`))

	// The new log is far shorter than the old, and its writes must still count as later.
	Must(t, Equal(client.Put(fmt.Sprint("/v1/kv/count?cas=", savedAt), "next").Body, "true"))
	server.Restart()
	Must(t, client.HoldsKey("count", "next"))
	Must(t, Equal(client.Get("/v1/kv/count").Index() > savedAt, true))
}

func TestServerSavesOnAScheduleAndKeepsTheLast(t *testing.T) {
	t.Parallel()
	dir := Sandbox(t)
	foreign := filepath.Join(dir, "mine.snap")
	Must(t, os.WriteFile(foreign, nil, 0o600))
	server := StartServers(t, 1, WithoutWork, WithFlags("-snapshot-interval=1s", "-snapshot-retain=2", "-snapshot-dir", dir))[0]
	var saved []string
	for round := 1; round <= 3; round++ {
		Must(t, server.Put(fmt.Sprint("/v1/kv/", round), "x").Err)
		Eventually(t, "a snapshot with the write", func() error {
			if saved, _ = filepath.Glob(filepath.Join(dir, server.Name+"-*.snap")); len(saved) == 0 || len(saved) > 2 {
				return fmt.Errorf("there are %q", saved)
			}
			return Contains(server.Try("snapshot", "inspect", "-json", saved[len(saved)-1]).Stdout, fmt.Sprint(`"kv": `, round))
		})
	}
	Must(t, Equal(len(saved), 2))
	_, err := os.Stat(foreign)
	Must(t, err)
}

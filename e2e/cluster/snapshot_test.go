package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/compat"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/fsm"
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

// The fixture is what a keyed server and a node left on disk, with their keys and an operator's snapshot.
func TestCompatibleDataDirectories(t *testing.T) {
	t.Parallel()
	compat.Fixture{Name: "cluster", Format: fsm.FormatVersion, Write: recordCluster, Read: reopenCluster}.Check(t)
}

func startClusterIn(t *testing.T, dir string, serverOptions ...Option) (server, node *Agent) {
	named := func(name string) Option {
		return func(a *Agent) {
			a.Name, a.DataDir = name, filepath.Join(dir, name)
			WithKeys(KeyDir(filepath.Join(dir, "keys")))(a)
			WithoutWork(a)
		}
	}
	server = StartServers(t, 1, append(serverOptions, named("server"))...)[0]
	return server, StartClient(t, []*Agent{server}, named("node"))
}

func recordCluster(t *testing.T, dir string) {
	Invocation{}.OK(t, "keygen", "-out", filepath.Join(dir, "keys"))
	server, node := startClusterIn(t, dir, WithFlags("-raft-snapshot-threshold=8", "-raft-snapshot-interval=50ms"))
	server.Muster("apply", "-detach", WriteWorkload(t, `
		queue "live" { guarantee = "70%%" }
		fleet "web" {
			queue   = "live"
			count   = 0
			command = ["web-server"]
			port "http" {}
		}`))
	Must(t, os.WriteFile(filepath.Join(dir, "reader.token"), []byte(server.NewToken("reader", `key_prefix "" { policy = "read" }`).SecretID), 0o600))
	Must(t, node.Put("/v1/agent/service/register", `{"Name": "db", "Port": 5432, "Tags": ["primary"], "Check": {"TTL": "876000h"}}`).Err)
	Must(t, node.Put("/v1/agent/check/warn/service:db?note=low+on+room", "").Err)
	Eventually(t, "a snapshot", func() error { return cmp.Or(server.Put("/v1/kv/colour", "red").Err, hasSnapshot(server)) })
	server.Muster("snapshot", "save", filepath.Join(dir, "backup"))
	// The node does not leave, and the last write is only in the log.
	node.Kill()
	server.Kill()
	server.Flags = append(server.Flags, "-raft-snapshot-threshold=1000")
	Must(t, LeaderOf(t, server.Start()).Put("/v1/kv/colour?flags=7", "blue").Err)
	server.Kill()
	for _, a := range []*Agent{server, node} {
		Must(t, os.RemoveAll(filepath.Join(a.DataDir, "peers"))) // later runs have other addresses
	}
}

func reopenCluster(t *testing.T, dir string) (lines []string) {
	server, node := startClusterIn(t, dir)
	note := func(a *Agent, path string, headers ...string) {
		var body json.RawMessage
		Must(t, a.Get("/v1/"+path, headers...).Decode(&body))
		lines = append(lines, compat.Facts(t, a.Name+" "+path, body)...)
	}
	token := ReadText(filepath.Join(dir, "reader.token"))
	note(node, "kv/colour", Sending(token))
	note(server, "acl/token/self", Sending(token))
	note(node, "agent/services")
	note(node, "agent/checks")
	for _, a := range []*Agent{server, node} {
		var entry struct{ Node struct{ ID string } }
		Must(t, server.Get("/v1/catalog/node/"+a.Name).Decode(&entry))
		lines = append(lines, a.Name+" is "+entry.Node.ID)
	}
	Must(t, Contains(server.Muster("status", "web"), "live"))
	Must(t, server.GetHTTPS(KeyDir(filepath.Join(dir, "keys")).Trust(""), "/v1/kv/colour", token).Err)

	server.Muster("snapshot", "restore", filepath.Join(dir, "backup"))
	Must(t, node.HoldsKey("colour", "red"))
	node.Kill()
	server.Kill()
	return lines
}

package cluster

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/compat"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/fsm"
)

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

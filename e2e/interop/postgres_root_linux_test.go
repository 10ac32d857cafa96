//go:build root

package interop

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// withOwnDirectory shows each agent a directory of its own at one path.
func withOwnDirectory(path string) Option {
	return func(a *Agent) {
		own := OpenDir(a.T, Sandbox(a.T), "own")
		Must(a.T, os.Chmod(own, 0o777))
		a.Exec.Prefix = []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" "$1" && shift && exec "$@"`, own, path}
	}
}

func TestPostgresKeepsEveryAcknowledgedInsert(t *testing.T) {
	t.Parallel()
	layer, bin := PostgresLayer(t)
	archive, data := ArchiveOf(t, ShellImage(t, layer)), OpenDir(t, Sandbox(t), "data")
	servers := StartServers(t, 1, WithoutWork)
	server, nodes := servers[0], map[string]*Agent{}
	for range 3 {
		node := StartClient(t, servers, withOwnDirectory(data), WithFlags("-allow-path", data, "-allow-path", archive, "-allow-image-user", "web"))
		node.AwaitWorker()
		nodes[node.Name] = node
	}
	release := func(version int) string {
		return WriteWorkload(t, `fleet "db" {
			image      = "file://%s"
			user       = "web"
			lost_after = "1s"
			env        = { PATH = "/bin:%s", VERSION = "%d" }
			%s
			mount "/data" { source = %q }
			port "pg" {}
			check "up" { tcp = true }
		}`, archive, bin, version,
			Script(`[ -e /data/pg/PG_VERSION ] || initdb -D /data/pg -A trust -U me; exec postgres -D /data/pg -k /tmp -h $MUSTER_ADDRESS -p $MUSTER_PORT_PG`), data)
	}
	server.Muster("apply", release(1))
	home, in := nodes[server.AwaitReady("db", 1)[0].Node], StartInserter(t, Invocation{Binary: bin + "/psql"}, "me", server)
	audit := func(after string) api.Container {
		t.Helper()
		current := in.Audit(after)
		Must(t, Equal(current.Node, home.Name))
		return current
	}
	awaitWhy := func(parts ...string) {
		t.Helper()
		Eventually(t, "a reason", func() error { return Contains(server.Try("why", "db").Stdout, parts...) })
	}
	awaitSuccessor := func(of api.Container) { server.AwaitContainer(of.ID, "replaced", IsEnded) }

	snapshot := filepath.Join(Sandbox(t), "before.snap")
	server.Muster("snapshot", "save", snapshot)
	server.Muster("restart", "db")
	audit("a restart")
	server.Muster("apply", release(2))
	running := audit("a rollout")

	server.Muster("drain", "-detach", home.Name)
	awaitWhy(data, home.Name, "being drained")
	Must(t, Equal(audit("an attempt to drain").ID, running.ID))
	server.Muster("drain", "-cancel", home.Name)

	server.Muster("snapshot", "restore", snapshot)
	awaitSuccessor(running)
	running = audit("a restore")

	// The other fleet shows when lost_after has passed.
	server.Muster("apply", WriteWorkload(t, "fleet \"idle\" {\ncommand = %s\nevery_node = true\nlost_after = \"3s\"\n}", IdleStandIn.HCL()))
	beside := server.AwaitReady("idle", 3)
	home.Kill()
	server.AwaitContainer(beside[slices.IndexFunc(beside, func(c api.Container) bool { return c.Node == home.Name })].ID, "given up", IsDraining)
	awaitWhy(data, home.Name, "silent")
	home.Start()
	Must(t, Equal(audit("an outage").ID, running.ID))

	Must(t, syscall.Kill(keepertest.PID(home.DataDir+"/work"), syscall.SIGKILL))
	awaitSuccessor(running)
	audit("the keeper's death")
}

// The two clusters know nothing of each other, so only the node's own lock stands between their fleets.
func TestTheNodeKeepsASecondWriterOut(t *testing.T) {
	t.Parallel()
	archive, dir := ArchiveOf(t, ShellImage(t)), OpenDir(t, Sandbox(t), "data")
	Must(t, cmp.Or(os.MkdirAll(dir+"/real/db", 0o777), os.Symlink("real", dir+"/alias")))
	fleet := func(name, source, shared string) string {
		return WriteWorkload(t, "fleet %q {\nimage = \"file://%s\"\ngrace = \"0s\"\n%smount \"/data\" {\nsource = %q\n%s\n}\n}", name, archive, Script("sleep 600"), dir+source, shared)
	}
	allowed := WithFlags("-allow-path", dir, "-allow-path", archive)
	one, other := StartServers(t, 1, allowed)[0], StartServers(t, 1, allowed)[0]
	one.Muster("apply", fleet("db", "/real/db", ""))
	writer := one.AwaitReady("db", 1)[0]

	one.Muster("apply", "-detach", fleet("rival", "/real", "shared = true"))
	Eventually(t, "a reason", func() error { return Contains(one.Try("why", "rival").Stdout, dir+"/real/db in use by db") })
	one.Muster("delete", "rival")
	one.Muster("apply", fleet("reader", "/real/db", "read_only = true"))

	one.Kill()
	Must(t, syscall.Kill(keepertest.PID(one.DataDir+"/work"), syscall.SIGKILL))
	other.Muster("apply", "-detach", fleet("db", "/alias/db", ""))
	Eventually(t, "a refusal", func() error { return Contains(other.Try("why", "db").Stdout, "in use by "+writer.ID) })
	one.Start().Muster("delete", "db")
	other.Muster("restart", "db")
	other.AwaitReady("db", 1)
}

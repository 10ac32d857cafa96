//go:build root

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

// archiveOf saves an image, and returns its path.
func archiveOf(t testing.TB, image v1.Image) string {
	path := filepath.Join(openDir(t, sandbox(t), "image"), "image.tar")
	must(t, tarball.WriteToFile(path, name.MustParseReference("test:1"), image))
	return path
}

// postgresImage has Debian's Postgres, whose programs are in the directory that it also returns.
func postgresImage(t *testing.T) (archive, bin string) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is sound
	must(t, equal(len(found) > 0, true))
	bin, layer := found[0], map[string]string{}
	for _, file := range []string{"postgres", "initdb", "../lib/plpgsql.so", "../lib/dict_snowball.so"} {
		path := filepath.Join(bin, file)
		layer[path[1:]] = readText(path)
		maps.Copy(layer, librariesOf(path))
	}
	must(t, filepath.WalkDir("/usr/share/postgresql", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			layer[path[1:]] = readText(path)
		}
		return err
	}))
	return archiveOf(t, shellImage(t, layer)), bin
}

// withOwnDirectory shows each agent a directory of its own at one path.
func withOwnDirectory(path string) option {
	return func(a *agent) {
		own := openDir(a.t, sandbox(a.t), "own")
		must(a.t, os.Chmod(own, 0o777))
		a.Exec.Prefix = []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" "$1" && shift && exec "$@"`, own, path}
	}
}

// inserter writes to every Postgres of a fleet that has ever run, and notes what was acknowledged.
type inserter struct {
	psql  string
	mu    sync.Mutex
	acked []string
}

func (in *inserter) query(ctx context.Context, c api.Container, sql string) (string, error) {
	output, err := exec.CommandContext(ctx, in.psql, "-XAtq", "-h", c.Address, "-p", strconv.Itoa(c.Ports["pg"]), "-U", "me", "-c", sql, "postgres").CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, output)
	}
	return string(output), err
}

func (in *inserter) run(ctx context.Context, via *agent) {
	known := map[string]api.Container{}
	for n := 0; rpc.Sleep(ctx, 20*time.Millisecond); {
		listed, _ := via.containers("db") // the next turn asks again
		for _, c := range listed {
			if known[c.ID] = c; c.Phase == "stopped" {
				delete(known, c.ID)
			}
		}
		for _, c := range known {
			n++
			if _, err := in.query(ctx, c, fmt.Sprintf("insert into ledger values (%d)", n)); err == nil {
				in.mu.Lock()
				in.acked = append(in.acked, strconv.Itoa(n))
				in.mu.Unlock()
			}
		}
	}
}

func (in *inserter) soFar() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.acked)
}

func TestPostgresKeepsEveryAcknowledgedInsert(t *testing.T) {
	t.Parallel()
	archive, bin := postgresImage(t)
	data := openDir(t, sandbox(t), "data")
	servers := startServers(t, 1, withoutWork)
	server, nodes := servers[0], map[string]*agent{}
	for range 3 {
		node := startClient(t, servers, withOwnDirectory(data), withFlags("-allow-path", data, "-allow-path", archive, "-allow-image-user", "web"))
		node.awaitWorker()
		nodes[node.Name] = node
	}
	release := func(version int) string {
		return writeWorkload(t, `fleet "db" {
			image      = "file://%s"
			user       = "web"
			lost_after = "1s"
			env        = { PATH = "/bin:%s", VERSION = "%d" }
			%s
			mount "/data" { source = %q }
			port "pg" {}
			check "up" { tcp = true }
		}`, archive, bin, version,
			script(`[ -e /data/pg/PG_VERSION ] || initdb -D /data/pg -A trust -U me; exec postgres -D /data/pg -k /tmp -h $MUSTER_ADDRESS -p $MUSTER_PORT_PG`), data)
	}
	server.muster("apply", release(1))
	first, in := server.awaitReady("db", 1)[0], &inserter{psql: filepath.Join(bin, "psql")}
	home := nodes[first.Node]
	eventually(t, "the table", func() error {
		_, err := in.query(t.Context(), first, "create table ledger (n int)")
		return err
	})
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() { in.run(ctx, server) })
	defer writing.Wait()
	defer stop()
	audit := func(after string) (current api.Container) {
		t.Helper()
		current, before := server.awaitReady("db", 1)[0], len(in.soFar())
		eventually(t, "inserts after "+after, func() error { return equal(len(in.soFar()) >= before+5, true) })
		acked := in.soFar()
		rows, err := in.query(t.Context(), current, "select n from ledger")
		must(t, cmp.Or(err, equal(current.Node, home.Name)))
		kept := strings.Fields(rows)
		if lost := slices.DeleteFunc(slices.Clone(acked), func(n string) bool { return slices.Contains(kept, n) }); len(lost) > 0 {
			t.Fatalf("after %s, %d of %d acknowledged inserts are lost", after, len(lost), len(acked))
		}
		return current
	}
	awaitWhy := func(parts ...string) {
		t.Helper()
		eventually(t, "a reason", func() error { return contains(server.try("why", "db").Stdout, parts...) })
	}
	awaitSuccessor := func(of api.Container) { server.awaitContainer(of.ID, "replaced", isEnded) }

	snapshot := filepath.Join(sandbox(t), "before.snap")
	server.muster("snapshot", "save", snapshot)
	server.muster("restart", "db")
	audit("a restart")
	server.muster("apply", release(2))
	running := audit("a rollout")

	server.muster("drain", "-detach", home.Name)
	awaitWhy(data, home.Name, "being drained")
	must(t, equal(audit("an attempt to drain").ID, running.ID))
	server.muster("drain", "-cancel", home.Name)

	server.muster("snapshot", "restore", snapshot)
	awaitSuccessor(running)
	running = audit("a restore")

	// The other fleet shows when lost_after has passed.
	server.muster("apply", writeWorkload(t, "fleet \"idle\" {\ncommand = %s\nevery_node = true\nlost_after = \"3s\"\n}", idleStandIn.hcl()))
	beside := server.awaitReady("idle", 3)
	home.kill()
	server.awaitContainer(beside[slices.IndexFunc(beside, func(c api.Container) bool { return c.Node == home.Name })].ID, "given up", isDraining)
	awaitWhy(data, home.Name, "silent")
	home.start()
	must(t, equal(audit("an outage").ID, running.ID))

	must(t, syscall.Kill(keepertest.PID(home.DataDir+"/work"), syscall.SIGKILL))
	awaitSuccessor(running)
	audit("the keeper's death")
	t.Logf("all %d acknowledged inserts were kept", len(in.soFar()))
}

// The two clusters know nothing of each other, so only the node's own lock stands between their fleets.
func TestTheNodeKeepsASecondWriterOut(t *testing.T) {
	t.Parallel()
	archive, dir := archiveOf(t, shellImage(t)), openDir(t, sandbox(t), "data")
	must(t, cmp.Or(os.MkdirAll(dir+"/real/db", 0o777), os.Symlink("real", dir+"/alias")))
	fleet := func(name, source, shared string) string {
		return writeWorkload(t, "fleet %q {\nimage = \"file://%s\"\ngrace = \"0s\"\n%smount \"/data\" {\nsource = %q\n%s\n}\n}", name, archive, script("sleep 600"), dir+source, shared)
	}
	allowed := withFlags("-allow-path", dir, "-allow-path", archive)
	one, other := startServers(t, 1, allowed)[0], startServers(t, 1, allowed)[0]
	one.muster("apply", fleet("db", "/real/db", ""))
	writer := one.awaitReady("db", 1)[0]

	one.muster("apply", "-detach", fleet("rival", "/real", "shared = true"))
	eventually(t, "a reason", func() error { return contains(one.try("why", "rival").Stdout, dir+"/real/db in use by db") })
	one.muster("delete", "rival")
	one.muster("apply", fleet("reader", "/real/db", "read_only = true"))

	one.kill()
	must(t, syscall.Kill(keepertest.PID(one.DataDir+"/work"), syscall.SIGKILL))
	other.muster("apply", "-detach", fleet("db", "/alias/db", ""))
	eventually(t, "a refusal", func() error { return contains(other.try("why", "db").Stdout, "in use by "+writer.ID) })
	one.start().muster("delete", "db")
	other.muster("restart", "db")
	other.awaitReady("db", 1)
}

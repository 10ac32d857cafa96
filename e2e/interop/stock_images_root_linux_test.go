//go:build root

package interop

import (
	"archive/tar"
	"bufio"
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// The images here have Debian's programs. Like the official ones, each starts as root, has an
// account of its own that it changes to, and names its stop signal.

// stockAccount is the uid and gid of that account.
const stockAccount = 999

func stockImage(t *testing.T, account, entrypoint string, layer map[string]string, config v1.Config, entries ...tar.Header) v1.Image {
	layer["etc/passwd"] = fmt.Sprintf("root:x:0:0::/root:/bin/sh\n%s:x:%d:%[2]d::/:/bin/sh\n", account, stockAccount)
	layer["etc/group"] = fmt.Sprintf("root:x:0:\n%s:x:%d:\n", account, stockAccount)
	layer["usr/local/bin/entrypoint"] = "#!/bin/sh -e\n" + entrypoint
	config.Entrypoint = []string{"entrypoint"}
	return Configured(t, WithEntries(t, ShellImage(t, ProgramsLayer(t, "chown", "chmod", "mkdir", "mv", "setpriv"), layer), entries...), config)
}

func ownedDir(path string, mode int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeDir, Name: path, Mode: mode, Uid: stockAccount, Gid: stockAccount}
}

func exposing(port string) map[string]struct{} { return map[string]struct{}{port: {}} }

// nginxImage answers with its host name, which on a private network is its container's ID.
func nginxImage(t *testing.T) v1.Image {
	layer := ProgramsLayer(t, "/usr/sbin/nginx")
	layer["etc/nginx/nginx.conf"] = `user nginx; pid /run/nginx.pid; error_log /var/log/nginx/error.log notice; events {}
		http { access_log /var/log/nginx/access.log; include /etc/nginx/conf.d/*.conf; }`
	layer["etc/nginx/conf.d/default.conf"] = "server { listen 80; location / { return 200 $hostname; } }"
	return stockImage(t, "nginx", `exec "$@"`, layer,
		v1.Config{Cmd: []string{"nginx", "-g", "daemon off;"}, StopSignal: "SIGQUIT", ExposedPorts: exposing("80/tcp")},
		tar.Header{Typeflag: tar.TypeDir, Name: "run", Mode: 0o755}, tar.Header{Typeflag: tar.TypeDir, Name: "var/lib/nginx", Mode: 0o755},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "var/log/nginx/access.log", Linkname: "/dev/stdout"},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "var/log/nginx/error.log", Linkname: "/dev/stderr"})
}

const postgresData = "/var/lib/postgresql/data"

func postgresImage(t *testing.T) (_ v1.Image, bin string) {
	layer, bin := PostgresLayer(t)
	return stockImage(t, "postgres", `
		[ "$1" = postgres ] || exec "$@"
		if [ "$(id -u)" = 0 ]; then
			mkdir -p "$PGDATA"; chmod 700 "$PGDATA"; chown -R postgres "$PGDATA"
			exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
		fi
		if [ ! -s "$PGDATA/PG_VERSION" ]; then
			echo "$POSTGRES_PASSWORD" | initdb --pwfile /dev/stdin
			echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
		fi
		exec "$@"`, layer,
		v1.Config{
			Cmd: []string{"postgres", "-h", "*"}, Env: []string{"PATH=/usr/local/bin:/bin:" + bin, "PGDATA=" + postgresData},
			StopSignal: "SIGINT", ExposedPorts: exposing("5432/tcp"), Volumes: exposing(postgresData),
		},
		ownedDir("var/run/postgresql", 0o3777), ownedDir(postgresData[1:], 0o1777)), bin
}

func redisImage(t *testing.T) v1.Image {
	return stockImage(t, "redis", `chown -R redis .; exec setpriv --reuid redis --regid redis --clear-groups "$@"`, ProgramsLayer(t, "redis-server"),
		v1.Config{Cmd: []string{"redis-server", "--protected-mode", "no"}, WorkingDir: "/data", ExposedPorts: exposing("6379/tcp"), Volumes: exposing("/data")},
		ownedDir("data", 0o755))
}

// publish serves an image from Debian's docker-registry, and returns the setting that names it.
func publish(t *testing.T, image v1.Image) string {
	return fmt.Sprintf("image = %q", serveImages(t, nil, map[string]v1.Image{"stock:1": image})+"/library/stock:1")
}

// serveImages does so on the loopback of a host, or with nil of the test.
func serveImages(t *testing.T, host *Host, images map[string]v1.Image) (address string) {
	address = LoopbackAddress() + ":5000"
	registry, transport := installed(t, "docker-registry"), http.DefaultTransport
	if host != nil {
		registry.Prefix, transport = host.Prefix(), host.Transport()
	}
	registry.Start(t, "serve", WriteFile(t, "registry.yml", fmt.Sprintf(
		"{version: 0.1, storage: {filesystem: {rootdirectory: %q}}, http: {addr: %q}}", OpenDir(t, Sandbox(t), "registry"), address))).AwaitLog("listening on")
	for tag, image := range images {
		ref, err := name.ParseReference(address+"/library/"+tag, name.Insecure)
		Must(t, err)
		Must(t, remote.Write(ref, image, remote.WithTransport(transport)))
	}
	return address
}

// startStockNode returns a node with no flag but that for an empty directory of root's, which it also returns.
func startStockNode(t *testing.T) (_ *Agent, dir string) {
	dir = filepath.Join(OpenDir(t, Sandbox(t), "srv"), "data")
	Must(t, os.Mkdir(dir, 0o755))
	return StartServers(t, 1, WithFlags("-allow-path", dir))[0], dir
}

func addressOf(c api.Container, port string) string {
	return net.JoinHostPort(c.Address, strconv.Itoa(c.Ports[port]))
}

// endsCleanly waits for a container to exit with 0, having printed the parts.
func endsCleanly(t *testing.T, a *Agent, c api.Container, parts ...string) {
	t.Helper()
	exit := a.AwaitContainer(c.ID, "ended", IsEnded).Process.Exit
	Must(t, cmp.Or(Equal(exit.Code, 0), Equal(exit.Message, "")))
	logs := a.Try("logs", c.ID)
	Must(t, Contains(logs.Stdout+logs.Stderr, parts...))
}

func TestTwoStockNginxSharePort80AndRollWithoutLoss(t *testing.T) {
	t.Parallel()
	a, image := StartServers(t, 1)[0], publish(t, nginxImage(t))
	apply := func(version string) []api.Container {
		a.Muster("apply", WriteWorkload(t, `fleet "web" {
			%s
			count = 2
			env   = { VERSION = %q }
			tags  = %s
			port "http" { to = 80 }
			check "up" { http = "/" }
		}`, image, version, traefikTags))
		return a.AwaitReady("web", 2)
	}
	// Traefik may dial a connection and never use it, and nginx does not stop gracefully while such a one is open.
	// This closes it after the signal, and before the grace is over.
	const idleTimeout = "--serversTransport.forwardingTimeouts.idleConnTimeout=8s"
	first, proxy := apply("1"), startTraefik(t, a, traefikWatching, idleTimeout)
	proxy.awaitBackends(first)
	awaitMore := proxy.steadyRequests()
	second := apply("2")
	Must(t, Equal(RevisionsOf(second), []int{2, 2}))
	for _, c := range first {
		endsCleanly(t, a, c, `"GET / HTTP/1.1" 200`, "gracefully shutting down")
	}
	proxy.awaitBackends(second)
	awaitMore(100)
}

func TestStockNginxOnTheMachinesNetworkIsToldOfTo(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	failed := a.Try("apply", WriteWorkload(t, "fleet \"web\" {\n%s\n}", publish(t, nginxImage(t))))
	Must(t, cmp.Or(Equal(failed.Code, 1), Contains(failed.String(), "to = 80")))
	Eventually(t, "the hint", func() error { return Contains(a.Try("why", "web").Stdout, "to = 80") })
}

func TestStockPostgresStopsCleanlyWithAClientAndKeepsItsData(t *testing.T) {
	t.Parallel()
	image, bin := postgresImage(t)
	a, dir := startStockNode(t)
	a.Muster("apply", WriteWorkload(t, `fleet "db" {
		%s
		shutdown_delay = "0s"
		env { POSTGRES_PASSWORD = "secret" }
		mount %q { source = %q }
		port "pg" { to = 5432 }
		check "up" { tcp = true }
	}`, publish(t, image), postgresData, dir))
	psql := Invocation{Binary: bin + "/psql"}
	query := func(c api.Container, sql, want string) {
		t.Helper()
		Eventually(t, sql, func() error {
			return Equal(psql.Run(t, "-XAtq", "-c", sql, "postgres://postgres:secret@"+addressOf(c, "pg")), Result{Stdout: want})
		})
	}
	first := a.AwaitReady("db", 1)[0]
	query(first, "create table kept as select 7", "")
	psql.Start(t, "-Xc", "select pg_sleep(600)", "postgres://postgres:secret@"+addressOf(first, "pg"))
	query(first, "select count(*) from pg_stat_activity where wait_event = 'PgSleep'", "1\n")

	a.Muster("restart", "db")
	endsCleanly(t, a, first, "fast shutdown", "database system is shut down")
	query(a.AwaitReady("db", 1)[0], "table kept", "7\n")
}

func TestStockRedisSavesAsItStops(t *testing.T) {
	t.Parallel()
	a, dir := startStockNode(t)
	image := publish(t, redisImage(t))
	for fleet, mount := range map[string]string{"kept": fmt.Sprintf("mount \"/data\" { source = %q }", dir), "cache": `scratch = ["/data"]`} {
		a.Muster("apply", WriteWorkload(t, `fleet %q {
			%s
			%s
			shutdown_delay = "0s"
			port "redis" { to = 6379 }
			check "up" { tcp = true }
		}`, fleet, image, mount))
		// It stays connected.
		ask := func(command string) string {
			conn, err := net.Dial("tcp", addressOf(a.AwaitReady(fleet, 1)[0], "redis"))
			Must(t, err)
			t.Cleanup(func() { conn.Close() })
			_, err = fmt.Fprint(conn, command, "\r\n")
			answer, readErr := bufio.NewReader(conn).ReadString('\n')
			Must(t, cmp.Or(err, readErr))
			return strings.TrimSpace(answer)
		}
		first := a.AwaitReady(fleet, 1)[0]
		Must(t, cmp.Or(Equal(ask("SAVE"), "+OK"), Equal(ask("INCR visits"), ":1")))
		a.Muster("restart", fleet)
		endsCleanly(t, a, first, "Saving the final RDB snapshot", "ready to exit")
		Must(t, Equal(ask("INCR visits"), map[string]string{"kept": ":2", "cache": ":1"}[fleet]))
	}
}

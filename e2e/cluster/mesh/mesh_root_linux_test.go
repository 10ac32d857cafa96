//go:build root

package mesh

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func addressOf(c api.Container, port string) string {
	return net.JoinHostPort(c.Address, strconv.Itoa(c.Ports[port]))
}

func awaitClosed(t *testing.T, open *call) {
	t.Helper()
	Eventually(t, "the connection to be closed", func() error { return Equal(open.ping() != nil, true) })
}

func TestAnUpstreamLeadsToAnAllowedServiceAndNothingElseDoes(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	awaitProxies(t, s.target, 0)
	s.Muster("apply", s.db(`"app", "spare"`))
	db, app, other := s.AwaitReady("db", 2), s.startCaller("app", "db"), s.startCaller("other", "db")
	Must(t, Contains(s.Muster("exec", app.ID, "--", "getent", "hosts", "db"), firstUpstream))
	first, second := app.mustDial(t, firstUpstream+":80"), app.mustDial(t, firstUpstream+":80")
	Must(t, cmp.Or(Equal(first.callee != second.callee, true), Equal(strings.HasPrefix(first.seenAs, "127."), false)))
	Must(t, Contains(s.Get("/v1/health/connect/db?passing").Body, db[0].ID, db[1].ID))

	// All that was sent comes back, though the caller has long finished sending.
	sent := make([]byte, 8<<20)
	rand.Read(sent)
	go func() {
		_, _ = second.Write(sent)
		_ = second.CloseWrite()
	}()
	got, err := io.ReadAll(second.lines)
	Must(t, cmp.Or(err, Equal(bytes.Equal(got, sent), true)))

	// A burst takes turns.
	var burst errgroup.Group
	for range 1000 {
		burst.Go(app.try)
	}
	Must(t, burst.Wait())

	// Callers that say nothing shut out nobody, and get nothing.
	for range 600 {
		silent, err := net.Dial("tcp", addressOf(db[0], "sql"))
		Must(t, err)
		defer silent.Close()
	}
	Must(t, cmp.Or(app.try(), app.try()))
	plain, err := net.Dial("tcp", addressOf(db[0], "sql"))
	Must(t, err)
	defer plain.Close()
	fmt.Fprintln(plain, "is anybody there?")
	answer, _ := io.ReadAll(plain)
	Must(t, Equal(bytes.Contains(answer, []byte("db-")), false))
	private, _, _ := strings.Cut(first.seenAs, ":")
	if direct, err := net.DialTimeout("tcp", private+":80", 300*time.Millisecond); err == nil {
		direct.Close()
		t.Error("the container's own address answers")
	}

	const advice = `other is denied by db; to allow it, add "other" to allow in port "sql" of fleet "db"`
	Must(t, cmp.Or(Equal(other.try() != nil, true), Contains(s.Muster("why", "other"), advice)))
	awaitOutput(t, s.Agent, "status other", "mesh: "+advice)
	awaitOutput(t, s.Agent, "why db", advice)
	s.AwaitBody("/v1/summary/callers/db", `{"Name":"app","Kind":"fleet","Allowed":true}`, `{"Name":"other","Kind":"fleet","Allowed":false,"DeniedAt":"`)
	_, err = app.dial(firstUpstream + ":81")
	Must(t, Equal(err != nil, true))
	awaitOutput(t, s.Agent, "why app", "app could not connect to db: it has no TCP port 81, but only [80]")
	s.target.AwaitBody("/v1/agent/metrics?format=prometheus", `muster_mesh_connections_total{destination="db",direction="inbound",result="denied",source="other"} 1`)
	s.source.AwaitBody("/v1/agent/metrics?format=prometheus",
		fmt.Sprintln(`muster_mesh_bytes_total{destination="db",direction="outbound",flow="sent",source="app"}`, float64(len(sent)+1002*len("ping\n"))))

	// An intention by hand adds to the file's, and neither restarts anything.
	Must(t, Contains(s.Refuses("intention", "delete", "app", "db"), `follows from allow in fleet "db"`))
	s.Muster("intention", "create", "other", "db")
	Eventually(t, "the intention", other.try)
	theirs := other.mustDial(t, firstUpstream+":80")
	s.Muster("intention", "delete", "other", "db")
	awaitClosed(t, theirs)
	Must(t, first.ping())
	s.Muster("apply", s.db(`"spare"`))
	awaitClosed(t, first)
	Must(t, cmp.Or(Equal(app.try() != nil, true), Equal(ProcessesOf(s.AwaitReady("db", 2)), ProcessesOf(db))))

	for _, name := range []string{"db", "app", "other"} {
		s.Muster("delete", name)
	}
	Must(t, Contains(s.Muster("intention", "list"), "no intentions"))
	awaitProxies(t, s.source, 0)
	awaitProxies(t, s.target, 0)
}

func TestOnlyADefinitionMakesAServicePlain(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	outside, err := net.Listen("tcp", LoopbackAddress()+":0")
	Must(t, err)
	defer outside.Close()
	go func() { _ = serveEcho(outside, "outside") }()
	at := outside.Addr().(*net.TCPAddr)
	register := func(node string, address net.IP) {
		Must(t, s.Put("/v1/catalog/register", fmt.Sprintf(`{"Node": %q, "Address": %q, "Service": {"Service": "outside", "Port": %d}}`, node, address, at.Port)).Err)
	}
	register("live", at.IP)
	register("dead", net.ParseIP(LoopbackAddress()))
	s.Muster("apply", WriteWorkload(t, `fleet "game" {
		command      = %s
		service_port = "open"
		port "open" { to = 80 }
		port "admin" {
			to    = 81
			allow = ["app"]
		}
		check "up" {
			port = "admin"
			tcp  = true
		}
	}`, echo.HCL()))
	game, app, other := s.AwaitReady("game", 1)[0], s.startCaller("app", "game", "outside"), s.startCaller("other", "game")
	Must(t, Contains(s.Get("/v1/health/connect/game?passing").Body, fmt.Sprintf(`"Port":%d`, game.Ports["admin"])))
	app.mustDial(t, firstUpstream+":81")
	Must(t, other.try())
	_, err = other.dial(firstUpstream + ":81")
	Must(t, Equal(err != nil, true))

	toOutside := fmt.Sprint("127.1.0.2:", at.Port)
	for range 4 { // each may first try the dead one
		Must(t, Equal(app.mustDial(t, toOutside).callee, "outside"))
	}
	s.Muster("intention", "create", "app", "outside")
	Eventually(t, "plain connections to end", func() error {
		open, err := app.dial(toOutside)
		if err == nil {
			open.Close()
		}
		return Equal(err != nil, true)
	})
	awaitOutput(t, s.Agent, "why app", "reached only by mutual TLS")
}

func TestNoFaultFailsAConnection(t *testing.T) {
	t.Parallel()
	survivesFaults(t, time.Second)
}

func TestAnUpgradeLeavesOpenConnectionsWithTheOldProxy(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.Muster("apply", s.db(`"app", "other"`))
	app, other := s.startCaller("app", "db"), s.startCaller("other", "db")
	open, theirs := app.mustDial(t, firstUpstream+":80"), other.mustDial(t, firstUpstream+":80")
	t.Run("upgrade", func(t *testing.T) {
		awaitMore := app.keepCalling(t)
		next := filepath.Join(OpenDir(t, Sandbox(s.T), "next"), "muster")
		Must(t, os.WriteFile(next, []byte(ReadText(MusterBinary)), 0o755))
		for _, node := range []*Agent{s.source, s.target} {
			node.Terminate()
			node.Exec.Binary = next
			awaitProxies(t, node.Start(), 2)
			awaitMore()
		}
	})
	Must(t, cmp.Or(open.ping(), theirs.ping()))
	s.Muster("apply", s.db(`"app"`))
	awaitClosed(t, theirs)
	Must(t, cmp.Or(open.ping(), open.Close()))
	awaitProxies(t, s.source, 1)
	awaitProxies(t, s.target, 1)

	for _, node := range []*Agent{s.source, s.target} {
		Must(t, syscall.Kill(proxiesOf(node)[0], syscall.SIGKILL))
	}
	Eventually(t, "new proxies", app.try)
	Must(t, Equal(other.try() != nil, true))
}

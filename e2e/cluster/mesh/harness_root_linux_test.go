//go:build root || soak

package mesh

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// echo greets each caller of ports 80 and 81 with its container's ID and the caller's address, and then repeats what it gets.
var echo = DeclareStandIn("echo", func([]string) error {
	failed := make(chan error)
	for _, address := range []string{":80", ":81"} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		go func() { failed <- serveEcho(listener, os.Getenv("MUSTER_CONTAINER_ID")) }()
	}
	return <-failed
})

func serveEcho(listener net.Listener, name string) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			fmt.Fprintln(conn, name, conn.RemoteAddr())
			_, _ = io.Copy(conn, conn)
		}()
	}
}

// site is a keyed cluster with a server, and a node for each end of a connection.
type site struct {
	*Agent
	source, target *Agent
}

func startSite(t *testing.T) site {
	keys := WithKeys(Keygen(t))
	servers := StartServers(t, 1, keys, WithoutWork)
	s := site{servers[0], StartClient(t, servers, keys), StartClient(t, servers, keys)}
	s.source.AwaitWorker()
	s.target.AwaitWorker()
	return s
}

func on(node *Agent) string { return fmt.Sprintf("constraint \"node\" { in = [%q] }\n", node.Name) }

// db returns a file for a fleet of two that allows some services.
func (s site) db(allow string, settings ...string) string {
	return WriteWorkload(s.T, `fleet "db" {
		count          = 2
		command        = %s
		shutdown_delay = "1s"
		port "sql" {
			to    = 80
			allow = [%s]
		}
		check "up" { tcp = true }
		update { min_uptime = "0s" }
		%s%s
	}`, echo.HCL(), allow, on(s.target), strings.Join(settings, "\n"))
}

// caller is a container whose network a test calls from.
type caller struct{ api.Container }

// startCaller gives it an upstream for each service, in order.
func (s site) startCaller(name string, services ...string) caller {
	upstreams := ""
	for _, service := range services {
		upstreams += fmt.Sprintf("upstream %q {}\n", service)
	}
	s.Muster("apply", WriteWorkload(s.T, "fleet %q {\ncommand = %s\nupdate { min_uptime = \"0s\" }\n%s%s}", name, IdleStandIn.HCL(), on(s.source), upstreams))
	return caller{s.AwaitReady(name, 1)[0]}
}

// call is a connection that has been greeted.
type call struct {
	*net.TCPConn
	lines *bufio.Reader
	// callee is the container that answers, and seenAs the caller's address there.
	callee, seenAs string
}

// firstUpstream is the address that the name of a container's first upstream has.
const firstUpstream = "127.1.0.1"

func (c caller) dial(address string) (_ *call, err error) {
	var conn net.Conn
	if gone := network.Within(c.Process.PID, func() { conn, err = net.Dial("tcp", address) }); cmp.Or(gone, err) != nil {
		return nil, cmp.Or(gone, err)
	}
	open := &call{TCPConn: conn.(*net.TCPConn), lines: bufio.NewReader(conn)}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := fmt.Fscanln(open.lines, &open.callee, &open.seenAs); err != nil {
		conn.Close()
		return nil, fmt.Errorf("no greeting: %w", err)
	}
	return open, nil
}

func (c caller) mustDial(t *testing.T, address string) *call {
	t.Helper()
	open, err := c.dial(address)
	Must(t, err)
	t.Cleanup(func() { open.Close() })
	return open
}

// try makes one connection to the first upstream.
func (c caller) try() error {
	open, err := c.dial(firstUpstream + ":80")
	if err != nil {
		return err
	}
	defer open.Close()
	return open.ping()
}

func (c *call) ping() error {
	_ = c.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprintln(c, "ping")
	line, err := c.lines.ReadString('\n')
	return cmp.Or(err, Equal(line, "ping\n"))
}

// keepCalling fails the test for any connection that fails. It returns a function that waits for some more.
func (c caller) keepCalling(t *testing.T) (awaitMore func()) {
	var (
		made    atomic.Int64
		calling sync.WaitGroup
	)
	calling.Go(func() {
		for t.Context().Err() == nil && !t.Failed() {
			if err := c.try(); err != nil {
				t.Errorf("the connection after %d failed: %v", made.Load(), err)
			}
			made.Add(1)
			time.Sleep(10 * time.Millisecond)
		}
	})
	t.Cleanup(func() {
		calling.Wait()
		t.Logf("%d connections", made.Load())
	})
	return func() {
		t.Helper()
		enough := made.Load() + 20
		Eventually(t, "more connections", func() error { return Equal(made.Load() >= enough || t.Failed(), true) })
	}
}

func awaitOutput(t *testing.T, a *Agent, command string, parts ...string) {
	t.Helper()
	Eventually(t, command, func() error { return Contains(a.Try(strings.Fields(command)...).String(), parts...) })
}

func proxiesOf(node *Agent) (pids []int) {
	for _, pid := range ProcessesIn(node.DataDir) {
		if ReadText(fmt.Sprintf("/proc/%d/comm", pid)) == "muster-proxy\n" {
			pids = append(pids, pid)
		}
	}
	return pids
}

func awaitProxies(t *testing.T, node *Agent, count int) {
	t.Helper()
	Eventually(t, "the proxies of "+node.Name, func() error { return Equal(len(proxiesOf(node)), count) })
}

// survivesFaults takes how long the servers stay away.
func survivesFaults(t *testing.T, outage time.Duration) {
	s := startSite(t)
	s.Muster("apply", s.db(`"app"`))
	app := s.startCaller("app", "db")
	awaitMore := app.keepCalling(t)
	s.Muster("apply", s.db(`"app"`, `env = { VERSION = "2" }`))
	Eventually(t, "the old containers to end", func() error { return Equal(s.Phases("db")[api.PhaseStopped], 2) })
	open := app.mustDial(t, firstUpstream+":80")
	check := func() {
		t.Helper()
		awaitMore()
		Must(t, open.ping())
	}

	// The source's agent hears that the target's is gone, and then goes too.
	s.target.Kill()
	s.AwaitPassing("db", 0)
	check()
	s.source.Kill()
	check()
	s.source.Start()
	check()
	s.target.Start()
	s.AwaitPassing("db", 2)

	// A node that misses two rotations still takes the others' new certificates.
	s.target.Kill()
	for range 2 {
		s.Muster("mesh", "rotate")
		check()
	}
	s.target.Start()
	s.AwaitPassing("db", 2)
	check()

	s.Kill()
	s.source.Restart()
	for began := time.Now(); time.Since(began) < outage; {
		check()
	}
	LeaderOf(t, s.Start())
	s.AwaitPassing("db", 2)
	check()
}

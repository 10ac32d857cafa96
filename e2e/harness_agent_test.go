package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// agent is one node, across its restarts. A change to its fields shows at the next start.
type agent struct {
	// process is the latest run: kill, terminate, pause, resume, wait and log are its methods.
	*process
	// Exec is how the agent is run, and CLI how commands are run against it.
	Exec, CLI invocation
	// Name, Address and DataDir become flags unless they are empty.
	Name, Address, DataDir string
	// ClientAddress is where HTTP, gRPC and DNS listen, if not at Address.
	ClientAddress string
	// Flags come last, so they win over the fields.
	Flags []string
	// Header goes with every request made by get, put and request.
	Header http.Header

	t testing.TB
}

// option changes an agent before its first start. Any function of an agent is one.
type option func(*agent)

func withFlags(flags ...string) option {
	return func(a *agent) { a.Flags = append(a.Flags, flags...) }
}

func withEnv(entries ...string) option {
	return func(a *agent) { a.Exec = a.Exec.withEnv(entries...) }
}

// withPrefix runs the agent, and the commands against it, under another program.
func withPrefix(argv ...string) option {
	return func(a *agent) { a.Exec.Prefix, a.CLI.Prefix = argv, argv }
}

func withBinary(path string) option     { return func(a *agent) { a.Exec.Binary = path } }
func withAddress(address string) option { return func(a *agent) { a.Address = address } }
func withName(name string) option       { return func(a *agent) { a.Name = name } }

// withoutWork keeps containers off an agent.
var withoutWork = withFlags("-work=false")

// joining has an agent look for others until it finds one.
func joining(others ...*agent) option {
	return func(a *agent) {
		for _, other := range others {
			a.Flags = append(a.Flags, "-retry-join", other.Address)
		}
	}
}

// newAgent describes a client without starting it. It offers the same room on any machine.
func newAgent(t testing.TB, options ...option) *agent {
	t.Helper()
	address := loopbackAddress()
	name := "node-" + strings.ReplaceAll(address, ".", "-")
	a := &agent{
		Name: name, Address: address, DataDir: filepath.Join(sandbox(t), name), Header: http.Header{}, t: t,
		Flags: []string{"-retry-interval=200ms", "-cpu=4", "-memory=8GiB"},
	}
	for _, change := range options {
		change(a)
	}
	return a
}

// startDev starts a cluster of one, and waits until it leads and takes work.
func startDev(t testing.TB, options ...option) *agent {
	t.Helper()
	dev := func(a *agent) { a.DataDir, a.Flags = "", append(a.Flags, "-dev") }
	a := leaderOf(t, newAgent(t, append([]option{dev}, options...)...).start())
	a.awaitWorker()
	return a
}

// newServers describes servers that will form a cluster once they are started.
func newServers(t testing.TB, count int, options ...option) []*agent {
	t.Helper()
	role := withFlags("-server", "-bootstrap-expect", strconv.Itoa(count))
	servers := make([]*agent, count)
	for i := range servers {
		servers[i] = newAgent(t, append([]option{role}, options...)...)
	}
	for i, server := range servers {
		joining(slices.Concat(servers[:i], servers[i+1:])...)(server)
	}
	return servers
}

// startServers starts a cluster, and waits until all agree on its leader.
func startServers(t testing.TB, count int, options ...option) []*agent {
	t.Helper()
	servers := newServers(t, count, options...)
	startAll(servers...)
	leaderOf(t, servers...)
	return servers
}

// startClient starts a client, and waits until it is in the catalog.
func startClient(t testing.TB, servers []*agent, options ...option) *agent {
	t.Helper()
	client := newAgent(t, append([]option{joining(servers...)}, options...)...).start()
	eventually(t, client.Name+" to enter the catalog", func() error {
		r := client.get("/v1/catalog/node/" + client.Name)
		return cmp.Or(r.Err, contains(r.Body, client.Address))
	})
	return client
}

// awaitWorker waits until the leader knows that an agent takes work. With a key, asking would need a token.
func (a *agent) awaitWorker() {
	a.t.Helper()
	if contains(a.log(), " work=true", " keyed=false") != nil {
		return
	}
	eventually(a.t, a.Name+" to take work", func() error {
		r := a.get("/v1/workers")
		return cmp.Or(r.Err, contains(r.Body, a.Name))
	})
}

// startAll starts agents side by side, and waits until each runs.
func startAll(agents ...*agent) {
	for _, a := range agents {
		a.launch()
	}
	for _, a := range agents {
		a.awaitRunning()
	}
}

// launch starts the agent without waiting, as for one that should refuse to run.
func (a *agent) launch() *agent {
	a.t.Helper()
	args := []string{"agent"}
	for _, flag := range [][]string{{"-node", a.Name}, {"-bind", a.Address}, {"-client", a.clientHost()}, {"-data-dir", a.DataDir}} {
		if flag[1] != "" {
			args = append(args, flag...)
		}
	}
	a.process = a.Exec.start(a.t, append(args, a.Flags...)...)
	dir := filepath.Dir(a.stderr)
	_ = os.WriteFile(filepath.Join(dir, "about.log"), fmt.Appendf(nil, "%q\n", a.cmd.Args), 0o644) // says whose log is next
	return a
}

// start starts the agent, for the first time or again, and waits until it runs.
func (a *agent) start() *agent {
	a.t.Helper()
	a.launch().awaitRunning()
	return a
}

// restart sends SIGKILL, and starts the agent again.
func (a *agent) restart() {
	a.t.Helper()
	a.kill()
	a.start()
}

// awaitRunning goes by the log, since the agent may be in another network namespace.
func (a *agent) awaitRunning() {
	a.t.Helper()
	eventually(a.t, a.Name+" to run", func() error {
		if a.exited() {
			a.t.Fatalf("%s did not start: %s", a.Name, a.wait())
		}
		return contains(a.log(), "agent is running")
	})
}

// leaderOf waits until those of the agents that run all name one of themselves as leader.
func leaderOf(t testing.TB, agents ...*agent) (leader *agent) {
	t.Helper()
	running := slices.DeleteFunc(slices.Clone(agents), func(a *agent) bool { return a.process == nil || a.exited() })
	eventually(t, "a leader", func() error {
		var named []string
		for _, a := range running {
			var address string
			if err := a.get("/v1/status/leader").decode(&address); err != nil {
				return err
			}
			host, _, _ := net.SplitHostPort(address)
			named = append(named, host)
		}
		for _, leader = range running {
			if slices.Equal(named, slices.Repeat([]string{leader.Address}, len(running))) {
				return nil
			}
		}
		return fmt.Errorf("the agents name %q", named)
	})
	return leader
}

// except returns the agents other than one.
func except(agents []*agent, one *agent) []*agent {
	return slices.DeleteFunc(slices.Clone(agents), func(a *agent) bool { return a == one })
}

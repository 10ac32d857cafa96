package harness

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

	"github.com/muster-cluster/muster/structs"
)

// Agent is one node, across its restarts. A change to its fields shows at the next start.
type Agent struct {
	// Process is the latest run: Kill, Terminate, Pause, Resume, Wait and Log are its methods.
	*Process
	// Exec is how the agent is run, and CLI how commands are run against it.
	Exec, CLI Invocation
	// Name, Address and DataDir become flags unless they are empty.
	Name, Address, DataDir string
	// ClientAddress is where HTTP, gRPC and DNS listen, if not at Address.
	ClientAddress string
	// Flags come last, so they win over the fields.
	Flags []string
	// Header goes with every request made by Get, Put and Request.
	Header http.Header

	T testing.TB
}

// Option changes an agent before its first start. Any function of an agent is one.
type Option func(*Agent)

func WithFlags(flags ...string) Option {
	return func(a *Agent) { a.Flags = append(a.Flags, flags...) }
}

func WithEnv(entries ...string) Option {
	return func(a *Agent) { a.Exec = a.Exec.WithEnv(entries...) }
}

// WithPrefix runs the agent, and the commands against it, under another program.
func WithPrefix(argv ...string) Option {
	return func(a *Agent) { a.Exec.Prefix, a.CLI.Prefix = argv, argv }
}

func WithBinary(path string) Option     { return func(a *Agent) { a.Exec.Binary = path } }
func WithAddress(address string) Option { return func(a *Agent) { a.Address = address } }
func WithName(name string) Option       { return func(a *Agent) { a.Name = name } }

// WithoutWork keeps containers off an agent.
var WithoutWork = WithFlags("-work=false")

// Joining has an agent look for others until it finds one.
func Joining(others ...*Agent) Option {
	return func(a *Agent) {
		for _, other := range others {
			a.Flags = append(a.Flags, "-retry-join", other.Address)
		}
	}
}

// NewAgent describes a client without starting it. It offers the same room on any machine.
func NewAgent(t testing.TB, options ...Option) *Agent {
	t.Helper()
	address := LoopbackAddress()
	name := "node-" + strings.ReplaceAll(address, ".", "-")
	a := &Agent{
		Name: name, Address: address, DataDir: filepath.Join(Sandbox(t), name), Header: http.Header{}, T: t,
		Flags: []string{"-retry-interval=200ms", "-cpu=4", "-memory=8GiB"},
	}
	for _, change := range options {
		change(a)
	}
	return a
}

// StartDev starts a cluster of one, and waits until it leads and takes work.
func StartDev(t testing.TB, options ...Option) *Agent {
	t.Helper()
	dev := func(a *Agent) { a.DataDir, a.Flags = "", append(a.Flags, "-dev") }
	a := LeaderOf(t, NewAgent(t, append([]Option{dev}, options...)...).Start())
	a.AwaitWorker()
	return a
}

// NewServers describes servers that will form a cluster once they are started.
func NewServers(t testing.TB, count int, options ...Option) []*Agent {
	t.Helper()
	role := WithFlags("-server", "-bootstrap-expect", strconv.Itoa(count))
	servers := make([]*Agent, count)
	for i := range servers {
		servers[i] = NewAgent(t, append([]Option{role}, options...)...)
	}
	for i, server := range servers {
		Joining(slices.Concat(servers[:i], servers[i+1:])...)(server)
	}
	return servers
}

// StartServers starts a cluster, and waits until all agree on its leader.
func StartServers(t testing.TB, count int, options ...Option) []*Agent {
	t.Helper()
	servers := NewServers(t, count, options...)
	StartAll(servers...)
	LeaderOf(t, servers...)
	return servers
}

// StartClient starts a client, and waits until it is in the catalog.
func StartClient(t testing.TB, servers []*Agent, options ...Option) *Agent {
	t.Helper()
	client := NewAgent(t, append([]Option{Joining(servers...)}, options...)...).Start()
	client.AwaitBody("/v1/catalog/node/"+client.Name, client.Address)
	return client
}

// AwaitWorker waits until the leader knows that an agent takes work. With a key, asking would need a token.
func (a *Agent) AwaitWorker() {
	a.T.Helper()
	if Contains(a.Log(), " work=true", " keyed=false") != nil {
		return
	}
	a.AwaitBody("/v1/workers", a.Name)
}

// StartAll starts agents side by side, and waits until each runs.
func StartAll(agents ...*Agent) {
	for _, a := range agents {
		a.Launch()
	}
	for _, a := range agents {
		a.awaitRunning()
	}
}

// Launch starts the agent without waiting, as for one that should refuse to run.
func (a *Agent) Launch() *Agent {
	a.T.Helper()
	args := []string{"agent"}
	for _, flag := range [][]string{{"-node", a.Name}, {"-bind", a.Address}, {"-client", a.clientHost()}, {"-data-dir", a.DataDir}} {
		if flag[1] != "" {
			args = append(args, flag...)
		}
	}
	a.Process = a.Exec.Start(a.T, append(args, a.Flags...)...)
	dir := filepath.Dir(a.Stderr)
	_ = os.WriteFile(filepath.Join(dir, "about.log"), fmt.Appendf(nil, "%q\n", a.Cmd.Args), 0o644) // says whose log is next
	return a
}

// Start starts the agent, for the first time or again, and waits until it runs.
func (a *Agent) Start() *Agent {
	a.T.Helper()
	a.Launch().awaitRunning()
	return a
}

// Restart sends SIGKILL, and starts the agent again.
func (a *Agent) Restart() {
	a.T.Helper()
	a.Kill()
	a.Start()
}

// awaitRunning goes by the log, since the agent may be in another network namespace.
func (a *Agent) awaitRunning() {
	a.T.Helper()
	a.AwaitLog("agent is running")
	if a.Exited() {
		a.T.Fatalf("%s did not start: %s", a.Name, a.Wait())
	}
}

// LeaderOf waits until those of the agents that run all name one of themselves as leader.
func LeaderOf(t testing.TB, agents ...*Agent) (leader *Agent) {
	t.Helper()
	running := slices.DeleteFunc(slices.Clone(agents), func(a *Agent) bool { return a.Process == nil || a.Exited() })
	Eventually(t, "a leader", func() error {
		var named []string
		for _, a := range running {
			var address string
			if err := a.Get("/v1/status/leader").Decode(&address); err != nil {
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

// TakeLead waits until the agent leads the servers.
func (a *Agent) TakeLead(servers []*Agent) {
	a.T.Helper()
	Eventually(a.T, a.Name+" to lead", func() error {
		a.Try("operator", "raft", "transfer-leader", a.Name)
		return Equal(LeaderOf(a.T, servers...).Name, a.Name)
	})
}

// AwaitPeers waits until the agent names just these servers as Raft's peers.
func (a *Agent) AwaitPeers(servers ...*Agent) {
	a.T.Helper()
	want := structs.Each(servers, func(server *Agent) string { return server.Address + ":8300" })
	slices.Sort(want)
	Eventually(a.T, "the Raft peers", func() error {
		var peers []string
		err := a.Get("/v1/status/peers").Decode(&peers)
		slices.Sort(peers)
		return cmp.Or(err, Equal(peers, want))
	})
}

// Except returns the agents other than one.
func Except(agents []*Agent, one *Agent) []*Agent {
	return slices.DeleteFunc(slices.Clone(agents), func(a *Agent) bool { return a == one })
}

func (a *Agent) PeakMiB() int {
	var kibibytes int
	_, rest, _ := strings.Cut(ReadText(fmt.Sprintf("/proc/%d/status", a.PID)), "VmHWM:")
	_, err := fmt.Sscan(rest, &kibibytes)
	Must(a.T, err)
	return kibibytes >> 10
}

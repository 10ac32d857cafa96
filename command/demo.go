package command

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

var _ = declare(sectionStart,
	command{name: "demo", summary: "Run three servers on this machine, with a database, a service, game servers and batch work", setup: demo},
)

const demoServers = 3

//go:embed demo.hcl
var demoWorkload string

func demo(in *invocation) action {
	first := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	in.flags.TextVar(&first, "bind", first, "the loopback `address` of the first server; the others take the next two")
	return in.parse(0, 0, func() (err error) {
		if !keeper.Supported {
			return errors.New("the demo runs containers, which need Linux; `muster agent -dev` runs the rest here")
		}
		in.catchInterrupt(syscall.SIGHUP, syscall.SIGPIPE)
		interrupted := in.ctx
		cluster, err := newDemoCluster(in.ctx, first)
		if err != nil {
			return err
		}
		defer func() {
			if interrupted.Err() != nil {
				err = nil
			} else if cause := context.Cause(cluster.ctx); cause != nil {
				err = cause
			}
			err = errors.Join(err, cluster.remove())
		}()

		in.ctx = cluster.ctx
		in.say("Starting %d servers from %s up; their data and logs are in %s", demoServers, first, cluster.dir)
		if err := cluster.start(); err != nil {
			return err
		}
		if in.client, err = api.New(api.Config{Address: netip.AddrPortFrom(first, demoHTTPPort).String()}); err != nil {
			return err
		}
		if err := in.runDemo(cluster); err != nil {
			return err
		}
		<-in.ctx.Done()
		return nil
	})
}

func (in *invocation) runDemo(cluster *demoCluster) error {
	for workers := []api.Worker(nil); len(workers) < demoServers; {
		if !rpc.Sleep(in.ctx, followPause) {
			return in.ctx.Err()
		}
		workers, _, _ = in.client.Workers(in.ctx, api.Query{}) // it fails until there is a leader
	}
	file := filepath.Join(cluster.dir, "demo.hcl")
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(demoWorkload, "[MUSTER,", "["+strconv.Quote(cluster.program)+",")), 0o600); err != nil {
		return err
	}
	specs, err := in.readWorkload([]string{file}, nil)
	if err != nil {
		return err
	}
	last := len(specs.Specs) - 1 // it fills what the others leave, and is not waited for
	if err := in.applySpecs(in.ctx, api.Workload{Specs: specs.Specs[:last]}, true); err != nil {
		return err
	} else if err := in.applySpecs(in.ctx, api.Workload{Queues: specs.Queues, Specs: specs.Specs[last:]}, false); err != nil {
		return err
	}
	web, _, err := in.client.Containers(in.ctx, "web", api.Query{})
	if err != nil {
		return err
	}
	cluster.settle()
	in.suggest(cluster, file, web[0])
	return nil
}

func (in *invocation) suggest(cluster *demoCluster, file string, web api.Container) {
	muster, first := os.Args[0], cluster.first
	if strings.Contains(cluster.program, "go-build") {
		muster = "go run ."
	}
	in.say("\nThe cluster is ready. See it at http://%s/ui/, or in another terminal, try:\n", netip.AddrPortFrom(first, demoHTTPPort))
	if first.String() != "127.0.0.1" {
		in.say("  export MUSTER_HTTP_ADDR=%s:8500", first)
	}
	t := newTable(in.stdout)
	for _, tip := range [][2]string{
		{fmt.Sprintf("curl %s:%d", web.Address, web.Ports["http"]), "call the service, which counts in the database"},
		{fmt.Sprintf("dig @%s -p 8600 web.service.consul SRV", first), "find its instances"},
		{muster + " restart db", "the count survives, in its volume"},
		{muster + " queues", "batch work fills the idle room"},
		{muster + " claim arena", "start a match; batch makes room for another server"},
		{muster + " restart arena", "replace the game servers, but not in mid-match"},
		{muster + " status arena", "see the match held"},
		{muster + " apply -detach " + file, "after editing it, roll out the change"},
		{fmt.Sprintf("kill -9 %d", cluster.agents[demoServers-1].Process.Pid), "lose a server, and see its work move"},
	} {
		t.row("  "+tip[0], "# "+tip[1])
	}
	t.end()
	in.say("\nCtrl-C removes it all.")
}

const (
	demoHTTPPort = 8500
	// demoStopTimeout is how long an agent has to end its containers before it is killed.
	demoStopTimeout = 15 * time.Second
)

// demoCluster is the demo's agents, which are its child processes.
type demoCluster struct {
	// ctx ends, with the cause, if an agent exits before the demo has settled.
	ctx     context.Context
	end     context.CancelCauseFunc
	settled atomic.Bool

	program, dir string
	first        netip.Addr
	agents       []*exec.Cmd
	running      sync.WaitGroup
}

func newDemoCluster(ctx context.Context, first netip.Addr) (d *demoCluster, err error) {
	if err := checkVacant(first); err != nil {
		return nil, err
	}
	d = &demoCluster{first: first}
	if d.program, err = os.Executable(); err != nil {
		return nil, err
	}
	if d.dir, err = os.MkdirTemp("", "muster-demo-"); err != nil {
		return nil, err
	}
	d.ctx, d.end = context.WithCancelCause(ctx)
	return d, nil
}

// checkVacant keeps the demo away from an agent that runs at its first address.
// The other servers would join that agent's cluster, and the workload would go to it.
func checkVacant(first netip.Addr) error {
	if !first.IsLoopback() {
		return fmt.Errorf("-bind %s is not a loopback address; give one such as 127.0.1.1", first)
	}
	for _, port := range []uint16{gossip.DefaultPort, demoHTTPPort} {
		address := netip.AddrPortFrom(first, port).String()
		listener, err := net.Listen("tcp", address)
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("%s is in use; stop the agent that runs there, or give another -bind, such as 127.0.1.1", address)
		} else if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}

func (d *demoCluster) start() error {
	for n, ip := 1, d.first; n <= demoServers; n, ip = n+1, ip.Next() {
		if err := d.startAgent(fmt.Sprintf("server-%d", n), ip); err != nil {
			return err
		}
	}
	return nil
}

func (d *demoCluster) startAgent(name string, ip netip.Addr) error {
	log, err := os.Create(filepath.Join(d.dir, name+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	agent := exec.CommandContext(d.ctx, d.program, "agent", "-dev", "-node", name, "-data-dir", filepath.Join(d.dir, name),
		"-bind", ip.String(), "-client", ip.String(), "-bootstrap-expect", strconv.Itoa(demoServers), "-retry-join", d.first.String(),
		"-cpu", "2", "-memory", "2GiB")
	agent.Stderr, agent.SysProcAttr, agent.WaitDelay = log, boundToParent(), demoStopTimeout
	agent.Cancel = func() error { return agent.Process.Signal(syscall.SIGTERM) }
	if err := agent.Start(); err != nil {
		return err
	}
	d.agents = append(d.agents, agent)
	d.running.Go(func() {
		_ = agent.Wait() // ProcessState says how it ended
		if !d.settled.Load() {
			output, _ := os.ReadFile(log.Name()) // without it, the exit status must do
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			d.end(fmt.Errorf("%s could not run (%s): %s", name, agent.ProcessState, lines[len(lines)-1]))
		}
	})
	return nil
}

// settle lets agents end without ending the demo, so that a user can kill one.
func (d *demoCluster) settle() { d.settled.Store(true) }

func (d *demoCluster) remove() error {
	d.end(nil)
	d.running.Wait()
	return os.RemoveAll(d.dir)
}

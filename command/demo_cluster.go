package command

import (
	"context"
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
)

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
		"-bind", ip.String(), "-client", ip.String(), "-bootstrap-expect", strconv.Itoa(demoServers), "-retry-join", d.first.String())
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

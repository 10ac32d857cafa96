//go:build root

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// room is an amount of each thing that a node grants.
type room struct{ MilliCPU, MiB, Ports int }

// clientRooms lets seven small containers onto each client, and has each run out of something else.
var clientRooms = []room{{700, 8192, 100}, {4000, 896, 100}, {4000, 8192, 7}}

// machine is an agent with a network namespace and a small disk of its own.
type machine struct {
	*Agent
	host   *Host
	client *http.Client
	server bool
	room   room

	// Only the test's own goroutine touches the rest.
	// wanted is set while its agent should run, and starved if its disk has been full during that run.
	wanted, starved bool
	// struck names the parts of it that a fault has in hand.
	struck map[part]bool
}

// testbed is a keyed cluster on a lan: three servers, a spare that has yet to start, and three clients.
type testbed struct {
	t        testing.TB
	machines []*machine
	spare    *machine
	// states is where each server saves its own state, every second.
	states string
	// allowed is where the clients' images and mounts are.
	allowed string
}

func startTestbed(t testing.TB, options ...Option) *testbed {
	t.Helper()
	b, network, keys := &testbed{t: t, states: OpenDir(t, Sandbox(t), "states"), allowed: OpenDir(t, Sandbox(t), "allowed")}, NewLAN(t), Keygen(t)
	add := func(name string, flags ...string) *machine {
		h := network.AddHost(fmt.Sprint("10.66.0.", len(b.machines)+1))
		m := &machine{host: h, client: &http.Client{Transport: keptAlive(h.Transport())}, struck: map[part]bool{}}
		on := func(a *Agent) { a.ClientAddress, a.DataDir = "127.0.0.1", MountSmallDisk(t, name) }
		m.Agent = NewAgent(t, slices.Concat([]Option{
			WithName(name), WithAddress(h.Address), on, WithPrefix(h.Prefix()...), WithFlags(flags...), WithKeys(keys),
			WithFlags("-retry-join=10.66.0.1", "-retry-join=10.66.0.2", "-retry-join=10.66.0.3"),
		}, options)...)
		t.Cleanup(m.client.CloseIdleConnections)
		b.machines = append(b.machines, m)
		return m
	}
	for n := 1; n <= 4; n++ {
		// The log is kept short, so that a server that was away has to be sent a snapshot.
		b.spare = add(fmt.Sprint("server", n), "-server", "-bootstrap-expect=3",
			"-raft-snapshot-threshold=128", "-raft-snapshot-interval=1s", "-raft-trailing-logs=64",
			"-snapshot-interval=1s", "-snapshot-retain=2", "-snapshot-dir="+b.states)
		b.spare.server = true
		WithoutWork(b.spare.Agent)
	}
	for n, r := range clientRooms {
		add(fmt.Sprint("client", n+1), fmt.Sprint("-cpu=", float64(r.MilliCPU)/1000), fmt.Sprintf("-memory=%dMiB", r.MiB),
			fmt.Sprint("-port-range=22001-", 22000+r.Ports), "-min-free-disk=1MiB", "-allow-path="+StandInBinary, "-allow-path="+b.allowed).room = r
	}
	for _, m := range b.machines {
		if m != b.spare {
			m.boot()
		}
	}
	Eventually(t, "the cluster to form", b.whole)
	return b
}

func keptAlive(transport *http.Transport) *http.Transport {
	transport.DisableKeepAlives, transport.MaxIdleConnsPerHost = false, 16
	return transport
}

func (m *machine) boot() {
	m.wanted, m.starved = true, m.struck[itsDisk]
	agent := m.Launch().Process
	m.T.Cleanup(func() {
		if m.T.Failed() { // its goroutines may show what hangs
			agent.Resume()
			agent.Signal(syscall.SIGQUIT)
			<-agent.Done
		}
	})
	// This name is easier to find among the files that a failure keeps.
	Must(m.T, os.Link(m.Stderr, fmt.Sprintf("%s-from-%s.txt", m.DataDir, monotonic())))
}

// ask calls the machine's agent from the machine itself, so no partition comes between them.
func (m *machine) ask(ctx context.Context, method, path, body string) Reply {
	return m.send(ctx, method, "http://"+m.HTTPAddr()+path, body)
}

func (m *machine) send(ctx context.Context, method, url, body string) Reply {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Reply{Err: err}
	}
	req.Header = m.Header.Clone()
	resp, err := m.client.Do(req)
	if err != nil {
		return Reply{Err: err}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return Reply{Err: err}
	}
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s %s: %s: %s", m.Name, method, url, resp.Status, data)
	}
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(data), Err: err}
}

// askWithin is ask for a caller that has other things to do.
func (m *machine) askWithin(limit time.Duration, method, path, body string) Reply {
	ctx, cancel := context.WithTimeout(m.T.Context(), limit)
	defer cancel()
	return m.ask(ctx, method, path, body)
}

// unsent reports whether a request is certain to have reached nobody.
func unsent(r Reply) bool { return errors.Is(r.Err, syscall.ECONNREFUSED) }

func (b *testbed) where(holds func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(b.machines), func(m *machine) bool { return !holds(m) })
}

func (b *testbed) servers() []*machine {
	return b.where(func(m *machine) bool { return m.server && m.wanted })
}

func (b *testbed) clients() []*machine { return b.where(func(m *machine) bool { return !m.server }) }

func (b *testbed) named(name string) *machine {
	return b.where(func(m *machine) bool { return m.Name == name })[0]
}

// leader returns a server that takes itself for the leader, or nil.
func (b *testbed) leader() *machine {
	for _, m := range b.servers() {
		if !m.struck[itsAgent] && strings.Contains(m.askWithin(time.Second, "GET", "/v1/status/leader", "").Body, m.Address+":") {
			return m
		}
	}
	return nil
}

// whole is a check that every agent reaches a leader, each server is in Raft, and each client takes work.
func (b *testbed) whole() error {
	b.supervise()
	for _, m := range b.where(func(m *machine) bool { return m.wanted }) {
		if err := m.askWithin(WaitLimit, "GET", "/v1/agent/ready", "").Err; err != nil {
			return fmt.Errorf("%s is not ready: %w", m.Name, err)
		}
	}
	via := b.clients()[0]
	peers := via.askWithin(WaitLimit, "GET", "/v1/status/peers", "")
	for _, m := range b.servers() {
		if err := cmp.Or(peers.Err, Contains(peers.Body, m.Address+":")); err != nil {
			return fmt.Errorf("%s has no vote: %w", m.Name, err)
		}
	}
	var workers []struct{ SilentSince time.Time }
	err := via.askWithin(WaitLimit, "GET", "/v1/workers", "").Decode(&workers)
	if err = cmp.Or(err, Equal(workers, make([]struct{ SilentSince time.Time }, len(clientRooms)))); err != nil {
		return fmt.Errorf("not every client takes work: %w", err)
	}
	return nil
}

// supervise starts again, as systemd would, an agent that has stopped for want of a disk. No other may stop.
func (b *testbed) supervise() {
	for _, m := range b.where(func(m *machine) bool { return m.wanted && m.Exited() }) {
		if !m.starved {
			b.t.Fatalf("%s has stopped by itself: %s", m.Name, m.Cmd.ProcessState)
		}
		m.boot()
	}
}

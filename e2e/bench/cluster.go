package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// subnet is where a cluster's three servers are. It is 0 unless two clusters run at once.
type subnet int

func (s subnet) hosts() []string {
	return structs.Each([]int{1, 2, 3}, func(i int) string { return fmt.Sprintf("127.0.%d.%d", 1+s, i) })
}

var hosts = subnet(0).hosts()

// cluster is three servers of one system.
type cluster struct {
	subnet
	name, dir string
	httpPort  string
	token     string
	servers   []*process
}

type starter func(context.Context, *bench) (*cluster, error)

// launch starts a server on each host, and waits for the cluster to be ready.
func (b *bench) launch(ctx context.Context, c *cluster, argv func(i int, dir string) []string, ready func() error) (_ *cluster, err error) {
	if c.dir, err = openTempDir(b.dir, "cluster-"); err != nil {
		return nil, err
	}
	for i := range hosts {
		dir := filepath.Join(c.dir, fmt.Sprint(i))
		c.servers = append(c.servers, &process{argv: argv(i, dir), log: dir + ".log"})
		err = errors.Join(err, c.servers[i].start())
	}
	if err == nil {
		err = eventually(ctx, ready)
	}
	if err != nil {
		defer c.stop()
		return nil, fmt.Errorf("start %s: %w\n%s", c.name, err, c.servers[0].lastWords())
	}
	return c, nil
}

func (c *cluster) stop() {
	for _, server := range c.servers {
		server.kill()
	}
	os.RemoveAll(c.dir)
}

func (b *bench) writeFile(name, text string) (string, error) {
	path := filepath.Join(b.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

// agentFlags mean the same to Consul and to muster.
func (s subnet) agentFlags(i int, dir string) []string {
	hosts := s.hosts()
	return []string{
		"agent", "-server", "-bootstrap-expect", "3", "-node", fmt.Sprint("s", i), "-bind", hosts[i], "-client", hosts[i],
		"-data-dir", dir, "-retry-join", hosts[0], "-retry-interval", "200ms",
	}
}

const consulTuning = `
disable_update_check = true
performance { raft_multiplier = 1 }
limits { http_max_conns_per_client = 100000 rpc_max_conns_per_client = 100000 }`

func startConsul(ctx context.Context, b *bench) (*cluster, error) {
	tuning, err := b.writeFile("consul.hcl", consulTuning)
	if err != nil {
		return nil, err
	}
	c := &cluster{name: "Consul", httpPort: "8500"}
	return b.launch(ctx, c, func(i int, dir string) []string {
		return slices.Concat([]string{"consul"}, subnet(0).agentFlags(i, dir), []string{"-config-file", tuning})
	}, func() error { return c.formed(ctx) })
}

func startMuster(ctx context.Context, b *bench) (*cluster, error) {
	return b.launchMuster(ctx, &cluster{name: "muster"}, func(int) []string { return nil })
}

func (b *bench) launchMuster(ctx context.Context, c *cluster, flags func(i int) []string) (*cluster, error) {
	c.httpPort = "8500"
	return b.launch(ctx, c, func(i int, dir string) []string {
		return slices.Concat([]string{b.muster}, c.agentFlags(i, dir), flags(i))
	}, func() error { return c.formed(ctx) })
}

// formed succeeds once all three servers vote, and each takes a write.
func (c *cluster) formed(ctx context.Context) error {
	for i := range hosts {
		if _, err := c.ask(ctx, i, http.MethodPut, "/v1/kv/formed", ""); err != nil {
			return err
		}
	}
	return c.allVote(ctx)
}

func (c *cluster) allVote(ctx context.Context) error {
	body, err := c.ask(ctx, 0, http.MethodGet, "/v1/operator/raft/configuration", "")
	if err == nil && strings.Count(string(body), `"Voter":true`) != len(hosts) {
		err = fmt.Errorf("not all servers vote: %s", body)
	}
	return err
}

// leader returns the leader's place in hosts.
func (c *cluster) leader(ctx context.Context) (leader int, _ error) {
	err := eventually(ctx, func() error {
		address, err := getJSON[string](ctx, c, "/v1/status/leader")
		if leader = slices.IndexFunc(c.hosts(), func(host string) bool { return strings.HasPrefix(address, host+":") }); leader < 0 {
			return errors.Join(err, fmt.Errorf("the leader is %q", address))
		}
		return nil
	})
	return leader, err
}

func (c *cluster) cpu() (sum time.Duration) {
	for _, server := range c.servers {
		for _, t := range server.family() {
			sum += t.cpu
		}
	}
	return sum
}

// settle waits until the servers have dealt with what they were sent, which shows in their use of CPU.
func (c *cluster) settle(ctx context.Context) error {
	const window = 250 * time.Millisecond
	return eventually(ctx, func() error {
		before := c.cpu()
		if pause(ctx, window); c.cpu()-before > window/10 {
			return errors.New("the servers stay busy")
		}
		return nil
	})
}

// profile saves each of muster's servers' CPU profile of the next two seconds, if the run asks for that.
func (b *bench) profile(ctx context.Context, c *cluster, name string) (wait func()) {
	if b.profiles == "" || !strings.HasPrefix(c.name, "muster") {
		return func() {}
	}
	saved := make(chan error, len(hosts))
	for i := range hosts {
		go func() {
			body, err := c.ask(ctx, i, http.MethodGet, "/debug/pprof/profile?seconds=2", "")
			saved <- errors.Join(err, os.WriteFile(filepath.Join(b.profiles, fmt.Sprintf("%s-%d.pprof", name, i)), body, 0o600))
		}()
	}
	return func() {
		for range hosts {
			if err := <-saved; err != nil {
				fmt.Fprintln(os.Stderr, "no profile:", err)
			}
		}
	}
}

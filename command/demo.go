package command

import (
	"context"
	"math/big"
	"net/http"
	"time"

	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

var _ = declare(sectionStart,
	command{name: "demo", summary: "Run three servers, a web fleet and a job on this machine", setup: demo},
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
	specs, err := in.readWorkload(file)
	if err != nil {
		return err
	}
	if err := in.applySpecs(in.ctx, specs, true); err != nil {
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
		{fmt.Sprintf("curl %s:%d", web.Address, web.Ports["http"]), "call one instance"},
		{fmt.Sprintf("curl '%s:8500/v1/health/service/web?passing&pretty'", first), "find them all by HTTP"},
		{fmt.Sprintf("dig @%s -p 8600 web.service.consul SRV", first), "or by DNS"},
		{muster + " status web", "see where they run"},
		{muster + " scale web 5", "run more"},
		{muster + " logs primes", "read the job's output"},
		{muster + " run -- uname -a", "run a command somewhere"},
		{muster + " apply " + file, "after editing it, roll out the change"},
		{fmt.Sprintf("kill -9 %d", cluster.agents[demoServers-1].Process.Pid), "lose a server, and see its work move"},
	} {
		t.row("  "+tip[0], "# "+tip[1])
	}
	t.end()
	in.say("\nCtrl-C removes it all.")
}

var _ = declare(sectionStart,
	command{name: "demo web", arguments: "ADDRESS", setup: demoWeb},
	command{name: "demo shard", arguments: "INDEX", setup: demoShard},
)

// The demo's containers are this binary, so that it needs no other program.

func demoWeb(in *invocation) action {
	return in.parse(1, 1, func() error {
		mux := http.NewServeMux()
		mux.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
		mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			in.say("%s %s", r.Method, r.URL)
			fmt.Fprintf(w, "%s from %s on %s\n", os.Getenv("GREETING"), os.Getenv("MUSTER_CONTAINER_ID"), os.Getenv("MUSTER_NODE"))
		})
		in.say("listening on %s", in.args[0])
		return (&http.Server{Addr: in.args[0], Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
	})
}

func demoShard(in *invocation) action {
	const shardSize = 10_000
	return in.parse(1, 1, func() error {
		index, err := strconv.ParseInt(in.args[0], 10, 32)
		if err != nil {
			return err
		}
		first, primes := index*shardSize, 0
		for n := first; n < first+shardSize; n++ {
			if big.NewInt(n).ProbablyPrime(0) {
				primes++
			}
		}
		in.say("there are %d primes from %d to %d", primes, first, first+shardSize-1)
		return nil
	})
}

// Command bench measures muster beside Consul, etcd, Nomad, Slurm, Podman and HAProxy. `make bench` runs it.
//
// Each trial starts its own clusters, one at a time, checks the answers that it
// times, and notes samples of some figures. The peers must be on PATH, and the
// network should have only loopback, so that they cannot call home.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"time"
)

// trialTimeout ends a trial that hangs.
const trialTimeout = 10 * time.Minute

type trial struct {
	name string
	run  func(context.Context, *bench) error
}

var trials = []trial{
	{"limits/machine", limitsTrial},
	{"catalog/consul", catalogTrial(startConsul)},
	{"catalog/muster", catalogTrial(startMuster)},
	{"catalog/keyed", keyedTrial},
	{"memory/consul", memoryTrial(startConsul)},
	{"memory/muster", memoryTrial(startMuster)},
	{"kv/etcd", etcdTrial},
	{"kv/muster", kvTrial},
	{"work/nomad", workTrial(startNomad)},
	{"work/slurm", slurmTrial},
	{"work/xargs", xargsTrial},
	{"work/muster", workTrial(startMusterWorker)},
	{"images/runc", imageTrial(startRunc)},
	{"images/podman", imageTrial(startPodman)},
	{"images/muster", imageTrial(startMusterEngine)},
	{"mesh/consul", meshTrial(consulProxies)},
	{"mesh/haproxy", meshTrial(haproxies)},
	{"mesh/muster", meshTrial(musterProxies)},
	{"placements/muster", placementsTrial},
	{"claims/muster", claimsTrial},
	{"volumes/muster", volumeTrial},
	{"peering/muster", peeringTrial},
	{"growth/catalog", catalogGrowthTrial},
	{"growth/watchers", watcherGrowthTrial},
	{"growth/nodes", nodeGrowthTrial},
	{"growth/containers", containerGrowthTrial},
	{"growth/fleet", fleetGrowthTrial},
	{"growth/idle", idleTrial},
	{"gossip/100", gossipTrial(100)},
	{"large/5000", largeTrial(5000)},
	{"large/10000", largeTrial(10_000)},
	{"outage/5000", outageTrial(5000)},
	{"elections/busy", electionsTrial(0)},
	{"elections/distant", electionsTrial(50 * time.Millisecond)},
	{"elections/resting", restingElectionsTrial},
}

// bench is one run.
type bench struct {
	report
	// dir holds the data directories, and muster is the binary under test.
	dir, muster string
	samples     int
	// shrink divides every size and duration. A figure means nothing unless it is 1.
	shrink int
	// profiles, if set, is where the profiles of muster's servers go.
	profiles string
}

func (b *bench) size(n int) int                     { return max(n/b.shrink, 2) }
func (b *bench) span(d time.Duration) time.Duration { return d / time.Duration(b.shrink) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) (err error) {
	if len(args) > 0 && args[0] == hostCommand {
		return hostServer(ctx, args[1:])
	} else if len(args) == 2 && args[0] == echoCommand {
		return serveEcho(args[1])
	}
	if len(args) == 2 && args[0] == nullCommand {
		return serveNull(args[1])
	}
	b, flags := &bench{}, flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "^(limits|catalog|memory|kv|work|images|mesh|placements|claims|volumes|peering)/", "a pattern for the names of the trials to run")
	flags.IntVar(&b.samples, "samples", 3, "how often each figure is measured")
	flags.IntVar(&b.shrink, "shrink", 1, "divide sizes and durations by this, only to see that the trials run")
	flags.StringVar(&b.muster, "binary", "", "a build of muster to measure, such as an earlier release, in place of this checkout's")
	flags.StringVar(&b.profiles, "profiles", "", "a directory for profiles of muster's servers")
	_ = flags.Parse(args) // it exits on an error
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if b.dir, err = openTempDir("", "muster-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := b.build(ctx); err != nil {
		return err
	}
	defer b.print(out)
	for _, t := range trials {
		if chosen.MatchString(t.name) {
			if err := b.attempt(ctx, t, out); err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
		}
	}
	return nil
}

func (b *bench) attempt(ctx context.Context, t trial, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	began := time.Now()
	err := t.run(ctx, b)
	fmt.Fprintf(out, "%s took %s\n", t.name, time.Since(began).Round(time.Second))
	return err
}

func (b *bench) build(ctx context.Context) error {
	if b.muster != "" {
		return nil
	}
	b.muster = filepath.Join(b.dir, "muster")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", b.muster, "github.com/muster-cluster/muster").CombinedOutput(); err != nil {
		return fmt.Errorf("build muster: %w\n%s", err, output)
	}
	return nil
}

// openTempDir makes a directory that containers can pass through under any uid.
func openTempDir(parent, prefix string) (string, error) {
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/server/consensus"
)

var (
	writeCost     = figure{"The three servers' CPU for one changed instance", "µs"}
	grownMemory   = figure{"A server's memory", "MiB"}
	slowestWrite  = figure{"The slowest of one client's writes", "ms"}
	grownWake     = figure{"A change reaches the last watcher", "ms"}
	onePlacement  = figure{"From submit to a node having one container", "ms"}
	oneClaim      = figure{"One claim", "ms"}
	claimCost     = figure{"The three servers' CPU for one claim", "µs"}
	idleEntries   = figure{"Log entries in 70 idle seconds", ""}
	idleCPU       = figure{"An idle server's CPU, with its keeper's", "% of a core"}
	loneCost      = figure{"The three servers' CPU to place and run a job of one container", "µs"}
	scalingCost   = figure{"The three servers' CPU to add one container to a fleet", "µs"}
	spreadCost    = figure{"The three servers' CPU to place and run one of 500 containers, each on a node of its own", "µs"}
	placementCost = figure{"The three servers' CPU to place and run one of 10,000 containers", "µs"}
)

func catalogGrowthTrial(ctx context.Context, b *bench) error {
	var pair []contender
	for i, size := range []int{b.size(5000), b.size(50_000)} {
		c, err := b.launchMuster(ctx, &cluster{subnet: subnet(i), name: "muster"}, func(int) []string { return b.compactionFlags() })
		if err != nil {
			return err
		}
		defer c.stop()
		// The first calls add instances, and the others change them.
		writes, err := c.httpLoad(ctx, writers, func(c *client, n int) error { return c.registerNth(n%size, n/size) })
		if err != nil {
			return err
		}
		if _, err := writes.runCount(size); err != nil {
			return err
		}
		subject := fmt.Sprint(size, " instances")
		b.noteMemory(ctx, grownMemory, subject, c)
		pair = append(pair, contender{c, subject, func(changes int) error { _, err := writes.runCount(changes); return err }})
	}
	large := pair[1].cluster
	saved := b.profile(ctx, large, "change")
	err := b.compareCosts(writeCost, 100, 1000, pair)
	saved()
	return cmp.Or(err, large.expectRegistered(ctx, b.size(50_000)), b.measureEach(ctx, large, measureSnapshotStall))
}

// compactionFlags has none unless the run is shrunk.
func (b *bench) compactionFlags() []string {
	if b.shrink == 1 {
		return nil
	}
	usual := consensus.DefaultCompaction
	return []string{fmt.Sprint("-raft-snapshot-interval=", b.span(usual.Interval)), fmt.Sprint("-raft-snapshot-threshold=", b.size(int(usual.ThresholdFor(0))))}
}

func measureSnapshotStall(ctx context.Context, b *bench, c *cluster) error {
	writer, err := c.dial(ctx, 0)
	if err != nil {
		return err
	}
	version := 0
	slowestDuring := func(work func() error) (slowest float64, err error) {
		done := make(chan error, 1)
		go func() { done <- work() }()
		for err == nil && len(done) == 0 {
			began := time.Now()
			version++
			err = writer.register(0, "lone", "lone", version)
			slowest = max(slowest, millisecondsSince(began))
		}
		return slowest, cmp.Or(<-done, err)
	}
	slowest, err := slowestDuring(func() error { return c.awaitSnapshots(ctx, b) })
	b.note(slowestWrite, "until each server has saved 50,000 instances and cut its log", slowest)
	return cmp.Or(err,
		b.sample(slowestWrite, "in half a second after that", func() (float64, error) {
			return slowestDuring(func() error { pause(ctx, b.span(time.Second/2)); return nil })
		}),
		b.sample(slowestWrite, "during a backup", func() (float64, error) {
			return slowestDuring(func() error { _, err := c.ask(ctx, 0, http.MethodGet, "/v1/snapshot", ""); return err })
		}))
}

// awaitSnapshots returns a little after each server has a new snapshot on its disk.
func (c *cluster) awaitSnapshots(ctx context.Context, b *bench) error {
	saved := func() []string {
		paths, _ := filepath.Glob(filepath.Join(c.dir, "*", "raft", "snapshots", "*.snap")) // the pattern is sound
		return paths
	}
	old := saved()
	defer pause(ctx, b.span(2*time.Second))
	return within(ctx, 2*waitLimit, func() error { // one client has to write all the entries that make one due
		fresh := map[string]bool{}
		for _, path := range saved() {
			if !slices.Contains(old, path) {
				fresh[filepath.Dir(path)] = true
			}
		}
		return expectCount("servers with a new snapshot", len(fresh), len(hosts))
	})
}

func watcherGrowthTrial(ctx context.Context, b *bench) error {
	c, err := startMuster(ctx, b)
	if err != nil {
		return err
	}
	defer c.stop()
	for _, size := range []int{b.size(1000), b.size(10_000)} {
		subject := fmt.Sprint(size, " watchers")
		weigh := sync.OnceFunc(func() { b.noteMemory(ctx, grownMemory, subject, c) })
		if err := b.sampleWake(ctx, c, grownWake, subject, size, weigh); err != nil {
			return err
		}
	}
	return nil
}

// idleTrial leaves a cluster alone, with a service registered and containers running.
func idleTrial(ctx context.Context, b *bench) error {
	o, err := startMusterWorker(ctx, b)
	if err != nil {
		return err
	}
	defer o.stop()
	web, err := o.registerWeb(ctx)
	if err != nil {
		return err
	}
	w := &worker{orchestrator: o, client: web.writer}
	job, err := w.startJob(10, counts{Running: 10}, "/bin/sleep", "1000")
	if err = cmp.Or(err, o.settle(ctx)); err != nil {
		return err
	}
	// A key's index is that of the entry that wrote it, so two writes show how many came between.
	mark := func() (int, error) {
		err := errors.Join(w.client.write("/v1/kv/idle", time.Now().String()), w.client.do(http.MethodGet, "/v1/kv/idle", ""))
		return w.client.index, err
	}
	first, errFirst := mark()
	idle, before := b.span(70*time.Second), o.cpu()
	pause(ctx, idle)
	b.note(idleCPU, o.name, 100*(o.cpu()-before).Seconds()/idle.Seconds()/float64(len(hosts)))
	last, errLast := mark()
	b.note(idleEntries, o.name, float64(last-first-1))
	return errors.Join(errFirst, errLast, w.clear(ctx, job))
}

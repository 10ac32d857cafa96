package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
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
	placementCost = figure{"The three servers' CPU to place and run one of 10,000 containers", "µs"}
)

// cpuEach returns the microseconds that the servers spend on each of count things.
func (c *cluster) cpuEach(count int, work func() error) (float64, error) {
	before := c.cpu()
	err := work()
	return float64((c.cpu() - before).Microseconds()) / float64(count), err
}

func catalogGrowthTrial(ctx context.Context, b *bench) error {
	c, err := b.launchMuster(ctx, &cluster{name: "muster"}, func(int) []string {
		if b.shrink == 1 {
			return nil
		}
		usual := consensus.DefaultCompaction
		return []string{fmt.Sprint("-raft-snapshot-interval=", b.span(usual.Interval)), fmt.Sprint("-raft-snapshot-threshold=", b.size(int(usual.ThresholdFor(0))))}
	})
	if err != nil {
		return err
	}
	defer c.stop()
	fill, err := c.httpLoad(ctx, writers, registerNew)
	if err != nil {
		return err
	}
	change, err := c.httpLoad(ctx, writers, func(c *client, n int) error { return c.registerNth(n%fill.made, n+1) })
	if err != nil {
		return err
	}
	for _, size := range []int{b.size(5000), b.size(50_000)} {
		subject, changes := fmt.Sprint(size, " instances"), b.size(10_000)
		if _, err := fill.runCount(size - fill.made); err != nil {
			return err
		}
		b.noteMemory(ctx, grownMemory, subject, c)
		saved := b.profile(ctx, c, fmt.Sprint("change", size))
		err := b.sample(writeCost, subject, func() (float64, error) {
			return c.cpuEach(changes, func() error { _, err := change.runCount(changes); return err })
		})
		if saved(); err != nil {
			return err
		}
	}
	return cmp.Or(c.expectRegistered(ctx, fill.made), b.measureEach(ctx, c, measureSnapshotStall))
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

func nodeGrowthTrial(ctx context.Context, b *bench) error {
	for _, size := range []int{b.size(500), b.size(5000)} {
		subject, containers := fmt.Sprint(size, " nodes"), b.size(10_000)
		if err := b.simulate(ctx, size, func(s *simulation) error {
			b.noteMemory(ctx, grownMemory, subject, s.cluster)
			return cmp.Or(b.samplePlacement(s, subject), b.sample(placementCost, subject, func() (float64, error) {
				return s.cpuEach(containers, func() error { _, err := s.placeJobs(containers); return err })
			}))
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) samplePlacement(s *simulation, subject string) error {
	place := func() error { _, err := s.submit(structs.Job, "", 1); return err }
	return cmp.Or(b.sampleLatency(onePlacement, subject, 50, place), b.noteCost(s, loneCost, subject, manySteps, place))
}

// manySteps span several collections of a large heap. Fewer would count one collection or none, by chance, and so do only for a small heap.
const manySteps = 4000

// noteCost notes the servers' mean CPU for that many steps, taken one after another.
func (b *bench) noteCost(s *simulation, f figure, subject string, steps int, step func() error) error {
	steps = b.size(steps)
	cost, err := s.cpuEach(steps, func() (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = step()
		}
		return err
	})
	b.note(f, subject, cost)
	return err
}

func containerGrowthTrial(ctx context.Context, b *bench) error {
	return b.simulate(ctx, b.size(500), func(s *simulation) error {
		var fleets []string
		running := 0
		for _, size := range []int{b.size(10_000), b.size(100_000)} {
			added, err := s.submit(structs.Fleet, structs.Carrier, size-running)
			fleets, running = slices.Concat(fleets, added), size
			if err = cmp.Or(err, s.awaitReady(fleets, size)); err != nil {
				return err
			}
			subject := fmt.Sprint(size, " containers")
			b.noteMemory(ctx, grownMemory, subject, s.cluster)
			if err := cmp.Or(b.sampleClaim(s, subject, added, manySteps), b.samplePlacement(s, subject)); err != nil {
				return err
			}
		}
		return nil
	})
}

// fleetGrowthTrial has all the containers in one fleet.
func fleetGrowthTrial(ctx context.Context, b *bench) error {
	return b.simulate(ctx, b.size(500), func(s *simulation) error {
		for _, size := range []int{b.size(1000), b.size(10_000)} {
			s.perApplication = size
			fleets, err := s.submit(structs.Fleet, structs.Carrier, size)
			if err = cmp.Or(err, s.awaitReady(fleets, size)); err != nil {
				return err
			}
			subject, count := fmt.Sprint("one fleet of ", size), size
			if err := cmp.Or(b.sampleClaim(s, subject, fleets, 500), b.noteCost(s, scalingCost, subject, 900, func() error {
				count++
				return s.apply(1, structs.Spec{Kind: structs.Fleet, Name: fleets[0], Count: &count, Template: simulatedWork(structs.Carrier)})
			})); err != nil {
				return err
			}
		}
		return nil
	})
}

// sampleClaim takes from the fleets in turn.
func (b *bench) sampleClaim(s *simulation, subject string, fleets []string, claims int) error {
	given := map[string]bool{}
	claim := func() error {
		claim, err := rpc.MakeClaim(s.ctx, s.client, wire.ClaimRequest{Fleet: fleets[len(given)%len(fleets)]})
		if err != nil {
			return err
		}
		if claim.Claim == nil || given[claim.Identity.ID] {
			return fmt.Errorf("a claim got %+v, which is empty or was given out before", claim)
		}
		given[claim.Identity.ID] = true
		return nil
	}
	defer b.profileWhole(s.ctx, s.cluster, "claim-"+strings.ReplaceAll(subject, " ", "-"))()
	return cmp.Or(b.sampleLatency(oneClaim, subject, 50, claim), b.noteCost(s, claimCost, subject, claims, claim))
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

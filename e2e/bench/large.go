package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	largeIdle    = figure{"The three servers' CPU while the nodes only answer pings", "% of a core"}
	largePlacing = figure{"Placing 30 containers on each node, until all are ready", "s"}
	largeResume  = figure{"From the leader's SIGKILL until a new container is placed", "s"}
	largeSettle  = figure{"From the leader's SIGKILL until every node follows the next", "s"}
	largeReports = figure{"Full reports that the election causes", ""}
	largeRollout = figure{"Rolling out a fleet with a container for each node", "s"}
	largeMemory  = figure{"The most that a server's memory has been seen to be", "MiB"}
)

// largeTrial fills a cluster, kills its leader, and rolls out a fleet.
func largeTrial(nodes int) func(context.Context, *bench) error {
	return onThousands(nodes, func(ctx context.Context, b *bench, s *simulation, subject string) error {
		nodes := len(s.all)
		idle, before := b.span(5*time.Second), s.cpu()
		pause(ctx, idle)
		b.note(largeIdle, subject, 100*(s.cpu()-before).Seconds()/idle.Seconds())
		var fleets []string
		timed := func(f figure, work func() error) error {
			defer b.profileWhole(ctx, s.cluster, "large-"+strings.Fields(f.name)[0])()
			began := time.Now()
			if err := work(); err != nil {
				return fmt.Errorf("%s: %w", f.name, err)
			}
			b.note(f, subject, time.Since(began).Seconds())
			return nil
		}
		most := s.watchMemory(ctx)
		defer func() { b.note(largeMemory, subject, most()) }()
		if err := timed(largePlacing, func() (err error) {
			if fleets, err = s.submit(structs.Fleet, "", 29*nodes); err != nil {
				return err
			}
			s.perApplication = nodes
			last, err := s.submit(structs.Fleet, "", nodes)
			fleets = append(fleets, last...)
			return cmp.Or(err, s.awaitCount(fleets, 30*nodes))
		}); err != nil {
			return err
		}
		if err := timed(largeSettle, func() error { return s.elect(b, subject, nodes) }); err != nil {
			return err
		}
		if err := cmp.Or(s.awaitCount(fleets, 30*nodes), expectCount("containers that have been started", int(s.placed.Load()), 30*nodes+1)); err != nil {
			return err
		}
		err := timed(largeRollout, func() error { return s.rollOut(fleets[len(fleets)-1], nodes) })
		return cmp.Or(err, expectCount("streams that have broken, beside each node's at the SIGKILL", int(s.breaks.Load())-nodes, 0))
	})
}

// onThousands runs a trial on that many simulated nodes, which is the subject of its figures.
func onThousands(nodes int, trial func(_ context.Context, _ *bench, _ *simulation, subject string) error) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		defer collectLazily()()
		return b.simulate(ctx, b.size(nodes), func(s *simulation) error {
			s.countsBreaks.Store(true)
			return trial(ctx, b, s, fmt.Sprint(len(s.all), " nodes"))
		})
	}
}

// collectLazily lasts until restore. The nodes would have machines of their own, so their garbage should take little of the servers' time.
func collectLazily() (restore func()) {
	usual := debug.SetGCPercent(400)
	return func() { debug.SetGCPercent(usual) }
}

// watchMemory looks at the servers ten times a second, until it is asked for the most that any has had.
func (c *cluster) watchMemory(ctx context.Context) (stop func() float64) {
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan float64)
	go func() {
		most := 0.0
		for more := true; more; more = pause(ctx, 100*time.Millisecond) {
			for _, server := range c.servers {
				most = max(most, server.self().anonymousMiB())
			}
		}
		result <- most
	}()
	return func() float64 { cancel(); return <-result }
}

// profileWhole saves, if the run asks for that, the CPU profile of each server that lives until stop is called, and then that of its heap.
func (b *bench) profileWhole(ctx context.Context, c *cluster, name string) (stop func()) {
	if b.profiles == "" {
		return func() {}
	}
	for i := range hosts {
		_, _ = c.ask(ctx, i, http.MethodPost, profilePath, "") // one may have been killed
	}
	return func() {
		for i := range hosts {
			for kind, path := range map[string]string{"cpu": profilePath, "heap": "/debug/pprof/heap"} {
				if body, err := c.ask(ctx, i, http.MethodGet, path, ""); err == nil {
					if err := os.WriteFile(filepath.Join(b.profiles, fmt.Sprintf("%s-%d.%s.pprof", name, i, kind)), body, 0o600); err != nil {
						fmt.Fprintln(os.Stderr, "no profile:", err)
					}
				}
			}
		}
	}
}

// listings returns an index that rises whenever an instance enters or leaves the catalog.
func (s *simulation) listings() (int, error) {
	_, meta, err := rpc.Services.Call(s.ctx, s.client, &wire.NodeFilter{}, rpc.Options{})
	return int(meta.Index), err
}

// elect kills the leader, and returns once all nodes follow the next. None may have been marked silent meanwhile, and nothing delisted.
func (s *simulation) elect(b *bench, subject string, nodes int) error {
	status, err := rpc.ServerStatus.Call(s.ctx, s.client, &structs.None{})
	leader := slices.Index(s.serverAddresses(), status.Leader)
	if err != nil || leader < 0 {
		return fmt.Errorf("the leader is %q: %w", status.Leader, err)
	}
	listed, err := s.listings()
	if err != nil {
		return err
	}
	reports := s.fullReports.Load()
	began := time.Now()
	s.servers[leader].kill()
	if err := eventually(s.ctx, func() error { _, err := s.submit(structs.Job, "", 1); return err }); err != nil {
		return err
	}
	b.note(largeResume, subject, time.Since(began).Seconds())
	silent := map[string]bool{}
	err = eventually(s.ctx, func() error {
		isOver := expectCount("nodes that follow", int(s.following.Load()), nodes)
		names, err := s.silentNodes()
		for _, name := range names {
			silent[name] = true
		}
		if isOver != nil {
			pause(s.ctx, b.span(time.Second))
		}
		return cmp.Or(err, isOver)
	})
	b.note(largeReports, subject, float64(s.fullReports.Load()-reports))
	stillListed, errListed := s.listings()
	return cmp.Or(err, errListed, expectCount("nodes that were marked silent", len(silent), 0), expectCount("as the index of the catalog's instances", stillListed, listed))
}

func (s *simulation) rollOut(fleet string, count int) error {
	goal := int(s.placed.Load()) + count
	_, err := rpc.Submit.Call(s.ctx, s.client, &wire.Submission{Specs: []structs.Spec{{
		Kind: structs.Fleet, Name: fleet, Count: &count, Template: structs.Template{Command: []string{"newer"}}, Update: structs.Update{MinUptime: new(structs.Duration)},
	}}})
	return cmp.Or(err, eventually(s.ctx, func() error { return expectCount("containers that have been started", int(s.placed.Load()), goal) }), s.awaitCount([]string{fleet}, count))
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	largePlacing = figure{"Placing 30 containers on each node, until all are ready", "s"}
	largeResume  = figure{"From the leader's SIGKILL until a new container is placed", "s"}
	largeSettle  = figure{"From the leader's SIGKILL until every node follows the next", "s"}
	largeRollout = figure{"Rolling out a fleet with a container for each node", "s"}
	largeMemory  = figure{"The most that a server's memory has been seen to be", "MiB"}
)

// largeTrial fills a cluster, kills its leader, and rolls out a fleet.
func largeTrial(nodes int) func(context.Context, *bench) error {
	return func(ctx context.Context, b *bench) error {
		nodes := b.size(nodes)
		subject := fmt.Sprint(nodes, " nodes")
		return b.simulate(ctx, nodes, func(s *simulation) error {
			var fleets []string
			most := 0.0
			timed := func(f figure, work func() error) error {
				defer b.profile(ctx, s.cluster, "large-"+strings.Fields(f.name)[0])()
				began := time.Now()
				if err := work(); err != nil {
					return fmt.Errorf("%s: %w", f.name, err)
				}
				b.note(f, subject, time.Since(began).Seconds())
				for _, server := range s.servers {
					most = max(most, server.self().anonymousMiB())
				}
				return nil
			}
			defer func() { b.note(largeMemory, subject, most) }()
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
			return timed(largeRollout, func() error { return s.rollOut(fleets[len(fleets)-1], nodes) })
		})
	}
}

// elect kills the leader, and returns once all nodes follow the next. None may have been marked silent meanwhile.
func (s *simulation) elect(b *bench, subject string, nodes int) error {
	status, err := rpc.ServerStatus.Call(s.ctx, s.client, &structs.None{})
	leader := slices.Index(serverAddresses(), status.Leader)
	if err != nil || leader < 0 {
		return fmt.Errorf("the leader is %q: %w", status.Leader, err)
	}
	s.hasElected.Store(true)
	began := time.Now()
	s.servers[leader].kill()
	if err := eventually(s.ctx, func() error { _, err := s.submit(structs.Job, "", 1); return err }); err != nil {
		return err
	}
	b.note(largeResume, subject, time.Since(began).Seconds())
	silent := map[string]bool{}
	err = eventually(s.ctx, func() error {
		isOver := expectCount("nodes that follow", int(s.following.Load()), nodes)
		workers, _, err := rpc.Workers.Call(s.ctx, s.client, &structs.None{}, rpc.Options{})
		for _, w := range workers {
			if w.SilentSince != 0 {
				silent[w.Node] = true
			}
		}
		if isOver != nil {
			pause(s.ctx, b.span(time.Second))
		}
		return cmp.Or(err, isOver)
	})
	return cmp.Or(err, expectCount("nodes that were marked silent", len(silent), 0))
}

func (s *simulation) rollOut(fleet string, count int) error {
	goal := int(s.placed.Load()) + count
	_, err := rpc.Submit.Call(s.ctx, s.client, &wire.Submission{Specs: []structs.Spec{{
		Kind: structs.Fleet, Name: fleet, Count: &count, Template: structs.Template{Command: []string{"newer"}}, Update: structs.Update{MinUptime: new(structs.Duration)},
	}}})
	return cmp.Or(err, eventually(s.ctx, func() error { return expectCount("containers that have been started", int(s.placed.Load()), goal) }), s.awaitCount([]string{fleet}, count))
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var placementRate = figure{"Placements on 500 simulated nodes", perSecond}

// simulation is three servers and their simulated nodes.
type simulation struct {
	*cluster
	// ctx ends, with the cause, if a node fails.
	ctx    context.Context
	client *rpc.Client
	// placed counts the containers that nodes have been given, and progressed is raised at each.
	placed     atomic.Int64
	progressed dirty.Signal
	// following counts the nodes that have their stream.
	following   atomic.Int64
	fullReports atomic.Int64
	nodes       int
	all         []*simulatedNode
	// breaks counts the streams that have ended. Unless countsBreaks is set, the first fails the trial.
	breaks       atomic.Int64
	countsBreaks atomic.Bool
	applications int
	// perApplication is how the containers that are submitted are divided up.
	perApplication int
}

// simulate calls measure with a cluster of that many nodes.
func (b *bench) simulate(ctx context.Context, nodes int, measure func(*simulation) error) error {
	return b.simulateAt(ctx, 0, nodes, measure)
}

func (b *bench) simulateAt(ctx context.Context, at subnet, nodes int, measure func(*simulation) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer fail(nil)
	s := &simulation{ctx: ctx, nodes: nodes, client: rpc.NewClient(at.serverAddresses), progressed: dirty.NewSignal(), perApplication: 1000}
	defer s.client.Close()
	if s.cluster, err = b.launch(ctx, &cluster{subnet: at, name: "muster", httpPort: "8500"}, func(i int, dir string) []string {
		return []string{self, hostCommand, fmt.Sprint(i), dir, fmt.Sprint(nodes), fmt.Sprint(at)}
	}, func() error {
		_, _, err := rpc.Workers.Call(ctx, s.client, &structs.None{}, rpc.Options{})
		return err
	}); err != nil {
		return err
	}
	defer s.stop()
	joining := make(chan struct{}, 64) // all at once would overflow the servers' listen queues
	for i := 0; i < nodes && ctx.Err() == nil; i++ {
		joining <- struct{}{}
		joined := sync.OnceFunc(func() { <-joining })
		node := newSimulatedNode(simulatedName(i), s)
		s.all = append(s.all, node)
		running.Go(func() { fail(node.run(ctx, joined)); joined() })
	}
	if err := s.settle(ctx); err != nil {
		return err
	}
	if err = measure(s); err == nil && ctx.Err() == nil {
		return nil
	}
	err = cmp.Or(context.Cause(ctx), err)
	for _, server := range s.servers {
		err = fmt.Errorf("%w\n%s", err, server.lastWords())
	}
	return err
}

// submit returns once nodes have been given all the containers, which is after they are committed.
func (s *simulation) submit(kind structs.Kind, sdk structs.SDK, containers int) (names []string, _ error) {
	var specs []structs.Spec
	for left := containers; left > 0; left -= s.perApplication {
		s.applications++
		names = append(names, fmt.Sprint("app-", s.applications))
		specs = append(specs, structs.Spec{Kind: kind, Name: names[len(names)-1], Count: new(min(left, s.perApplication)), Template: simulatedWork(sdk)})
	}
	return names, s.apply(containers, specs...)
}

func simulatedWork(sdk structs.SDK) structs.Template {
	return structs.Template{Command: []string{"work"}, SDK: sdk}
}

// apply returns once nodes have been given that many more containers.
func (s *simulation) apply(containers int, specs ...structs.Spec) error {
	goal := s.placed.Load() + int64(containers)
	if _, err := rpc.Submit.Call(s.ctx, s.client, &wire.Submission{Specs: specs}); err != nil {
		return err
	}
	for s.placed.Load() < goal {
		select {
		case <-s.progressed:
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
	return nil
}

// awaitReady checks that the servers have that many containers on record as ready.
func (s *simulation) awaitReady(names []string, containers int) error {
	return cmp.Or(s.settle(s.ctx), s.awaitCount(names, containers))
}

func (s *simulation) awaitCount(names []string, containers int) error {
	return eventually(s.ctx, func() error {
		ready := 0
		for _, name := range names {
			app, _, err := rpc.Application.Call(s.ctx, s.client, &structs.Named{Name: name}, rpc.Options{})
			if err != nil {
				return err
			}
			ready += app.Ready
		}
		return expectCount("ready containers", ready, containers)
	})
}

// placeJobs returns the containers placed each second.
func (s *simulation) placeJobs(containers int) (float64, error) {
	began := time.Now()
	names, err := s.submit(structs.Job, "", containers)
	if err != nil {
		return 0, err
	}
	return float64(containers) / time.Since(began).Seconds(), s.awaitReady(names, containers)
}

func placementsTrial(ctx context.Context, b *bench) error {
	return b.simulate(ctx, b.size(500), func(s *simulation) error {
		defer b.profile(ctx, s.cluster, "place")()
		return b.sample(placementRate, s.name, func() (float64, error) { return s.placeJobs(b.size(20_000)) })
	})
}

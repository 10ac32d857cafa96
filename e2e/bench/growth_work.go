package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// grown is a simulation of one of two sizes.
type grown struct {
	*simulation
	subject string
	fleets  []string
	claimed map[string]bool
}

// simulatePair calls measure with two clusters, of those numbers of nodes.
func (b *bench) simulatePair(ctx context.Context, small, large int, measure func([]*grown) error) error {
	return b.simulateAt(ctx, 0, small, func(first *simulation) error {
		return b.simulateAt(first.ctx, 1, large, func(second *simulation) error {
			return measure(structs.Each([]*simulation{first, second}, func(s *simulation) *grown { return &grown{simulation: s, claimed: map[string]bool{}} }))
		})
	})
}

func (g *grown) fill(games int) (err error) {
	g.fleets, err = g.submit(structs.Fleet, structs.Carrier, games)
	return cmp.Or(err, g.awaitReady(g.fleets, games))
}

func (g *grown) place() error { _, err := g.submit(structs.Job, "", 1); return err }

// claim takes from the fleets in turn.
func (g *grown) claim() error {
	claim, err := rpc.MakeClaim(g.ctx, g.client, wire.ClaimRequest{Fleet: g.fleets[len(g.claimed)%len(g.fleets)]})
	if err != nil {
		return err
	}
	if claim.Claim == nil || g.claimed[claim.Identity.ID] {
		return fmt.Errorf("a claim got %+v, which is empty or was given out before", claim)
	}
	g.claimed[claim.Identity.ID] = true
	return nil
}

// addOne is for a cluster whose containers are all in one fleet.
func (g *grown) addOne() error {
	return g.apply(1, structs.Spec{Kind: structs.Fleet, Name: g.fleets[0], Count: new(int(g.placed.Load()) + 1), Template: simulatedWork(structs.Carrier)})
}

// compareSteps notes the CPU for a step that is taken that many times, one after another.
func (b *bench) compareSteps(f figure, steps int, pair []*grown, step func(*grown) error) error {
	const eachTurn = 20
	return b.compareCosts(f, steps/eachTurn, eachTurn, structs.Each(pair, func(g *grown) contender {
		return contender{g.cluster, g.subject, oneByOne(func() error { return step(g) })}
	}))
}

func (b *bench) timeSteps(f figure, pair []*grown, step func(*grown) error) (err error) {
	for _, g := range pair {
		err = cmp.Or(err, b.sampleLatency(f, g.subject, 50, func() error { return step(g) }))
	}
	return err
}

func nodeGrowthTrial(ctx context.Context, b *bench) error {
	return b.simulatePair(ctx, b.size(500), b.size(5000), func(pair []*grown) error {
		for _, g := range pair {
			g.subject = fmt.Sprint(g.nodes, " nodes")
			b.noteMemory(ctx, grownMemory, g.subject, g.cluster)
		}
		inBulk := structs.Each(pair, func(g *grown) contender {
			return contender{g.cluster, g.subject, func(containers int) error {
				jobs, err := g.submit(structs.Job, "", containers)
				return cmp.Or(err, g.awaitCount(jobs, containers))
			}}
		})
		return cmp.Or(b.timeSteps(onePlacement, pair, (*grown).place), b.compareSteps(loneCost, 2000, pair, (*grown).place),
			b.compareCosts(spreadCost, 30, 500, inBulk), b.compareCosts(placementCost, 3, 10_000, inBulk))
	})
}

func containerGrowthTrial(ctx context.Context, b *bench) error {
	return b.simulatePair(ctx, b.size(500), b.size(500), func(pair []*grown) error {
		for i, size := range []int{b.size(10_000), b.size(100_000)} {
			if err := pair[i].fill(size); err != nil {
				return err
			}
			pair[i].subject = fmt.Sprint(size, " containers")
			b.noteMemory(ctx, grownMemory, pair[i].subject, pair[i].cluster)
		}
		defer b.profileWhole(ctx, pair[1].cluster, "containers")()
		return cmp.Or(b.timeSteps(oneClaim, pair, (*grown).claim), b.compareSteps(claimCost, 4000, pair, (*grown).claim),
			b.timeSteps(onePlacement, pair, (*grown).place), b.compareSteps(loneCost, 4000, pair, (*grown).place))
	})
}

// fleetGrowthTrial has all the containers in one fleet.
func fleetGrowthTrial(ctx context.Context, b *bench) error {
	return b.simulatePair(ctx, b.size(500), b.size(500), func(pair []*grown) error {
		for i, size := range []int{b.size(1000), b.size(10_000)} {
			pair[i].subject, pair[i].perApplication = fmt.Sprint("one fleet of ", size), size
			if err := pair[i].fill(size); err != nil {
				return err
			}
		}
		return cmp.Or(b.timeSteps(oneClaim, pair, (*grown).claim), b.compareSteps(claimCost, 500, pair, (*grown).claim),
			b.compareSteps(scalingCost, 500, pair, (*grown).addOne))
	})
}

package autoscale

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/structs"
)

const (
	// tolerance is how far above its target the load must be for a fleet to grow. It shrinks only to a count that
	// meets the target, so a load that hovers at a boundary moves it neither way.
	tolerance = 0.1
	// leastStep is how much a small fleet may grow at once. A larger one may double.
	leastStep = 4
)

// signal is one measure of a fleet's load.
type signal struct {
	// needs is how many containers the load would fill at the target, and says gives the figures.
	needs float64
	says  string
	// lacks says what data is missing. needs is then only a least.
	lacks string
}

// service sizes one fleet by its load.
type service struct {
	web     *client
	sampler metrics.Sampler
	// lowSince is set while the fleet is known to have more than it needs, and peak is the most that it has needed since.
	lowSince structs.Time
	peak     int
}

func (s *service) measure(ctx context.Context, state *fsm.State, fleet *structs.Application) (signals []signal) {
	a := fleet.Autoscale
	if a.Query != "" {
		signals = append(signals, askPrometheus(ctx, s.web, state, a))
	}
	if a.CPU == 0 && a.Memory == 0 {
		return signals
	}
	// What a container uses while it starts, or at its first reading, says nothing of the load.
	ready := slices.DeleteFunc(state.LiveContainers(fleet.Name), func(c *structs.Container) bool { return !c.Ready() })
	nodes := slices.Compact(slices.Sorted(slices.Values(structs.Each(ready, func(c *structs.Container) string { return c.Node }))))
	return append(signals, signalsOfUse(fleet, state.Need(fleet, fleet.Revision).Resources, ready, s.sampler.Sample(ctx, nodes, fleet.Name))...)
}

// signalsOfUse gives those of CPU and memory, for a fleet whose containers are granted so much each.
func signalsOfUse(fleet *structs.Application, each structs.Resources, ready []*structs.Container, uses map[string]metrics.Use) (signals []signal) {
	var (
		used     structs.Resources
		measured int
	)
	for _, c := range ready {
		switch use, ok := uses[c.ID]; {
		case !ok || use.IsFirst:
		case c.Active():
			used, measured = used.Plus(use.Resources), measured+1
		default: // its requests are about to go to the others, and its memory is not
			used.CPU += use.CPU
		}
	}
	lacks := ""
	if measured < fleet.Count {
		lacks = fmt.Sprintf("only %d of its %d containers are ready and measured; see `muster usage %s`", measured, fleet.Count, fleet.Name)
	}
	add := func(name string, target structs.Percent, containersFull, lasting float64) {
		if target != 0 {
			says := fmt.Sprintf("%s is at %.0f%% over %s, and the target is %s", name, 100*containersFull/float64(max(measured, 1)), structs.Plural(measured, "container"), target)
			signals = append(signals, signal{needs: lasting * containersFull * float64(structs.Whole) / float64(target), says: says, lacks: lacks})
		}
	}
	add("cpu", fleet.Autoscale.CPU, float64(used.CPU)/float64(each.CPU), 1)
	// The containers that a rollout or a drain adds share the requests, but each brings memory of its own, which is no load.
	add("memory", fleet.Autoscale.Memory, float64(used.Memory)/float64(each.Memory), min(float64(fleet.Count)/float64(max(measured, 1)), 1))
	return signals
}

// judge grows a fleet on any evidence, and shrinks it only on complete data that has been lower for all of shrink_after.
func (s *service) judge(fleet *structs.Application, signals []signal, now structs.Time) (v verdict) {
	a, count := fleet.Autoscale, fleet.Count
	highest := slices.MaxFunc(signals, func(a, b signal) int { return cmp.Compare(a.needs, b.needs) })
	needed := int(math.Ceil(min(highest.needs, structs.MaxCount)))
	for _, signal := range signals {
		v.held = cmp.Or(v.held, signal.lacks)
	}
	if v.held != "" || fleet.Rollout != nil || a.Bound(needed) >= count {
		s.lowSince, s.peak = 0, 0
	} else {
		s.lowSince, s.peak = cmp.Or(s.lowSince, now), max(s.peak, a.Bound(needed))
	}
	switch isOver := highest.needs > float64(count)*(1+tolerance); {
	case isOver && count >= a.Max:
		v.held = fmt.Sprintf("it is at its max of %d, and %s; raise that with `muster scale %s -max`", a.Max, highest.says, fleet.Name)
	case isOver:
		v.count, v.reason = a.Bound(min(needed, count+max(count, leastStep))), highest.says
	case s.lowSince != 0 && now.Sub(s.lowSince) >= *a.ShrinkAfter:
		v.count, v.reason = s.peak, fmt.Sprintf("it has needed no more for %s; %s", a.ShrinkAfter, highest.says)
		s.lowSince, s.peak = 0, 0
	}
	return v
}

package scheduler

import "github.com/muster-cluster/muster/structs"

const refusedReserved structs.Refusal = "reserved for other work"

// census counts why the nodes refuse a shape.
type census struct {
	// clock is the scheduler's when the census was taken.
	clock               uint64
	refusals, whenEmpty map[structs.Refusal]int
	// mostFree is the most of each resource that is free on a node with that refusal.
	mostFree map[structs.Refusal]structs.Resources
	// possible counts the nodes that could take it when empty, and largest is the most that any other offers.
	possible int
	largest  structs.Resources
}

func (s *Scheduler) censusOf(v *view) *census {
	if v.census != nil && v.census.clock == s.clock {
		return v.census
	}
	c := &census{clock: s.clock, refusals: map[structs.Refusal]int{}, whenEmpty: map[structs.Refusal]int{}, mostFree: map[structs.Refusal]structs.Resources{}}
	for _, n := range s.nodes {
		refusal := v.refusal(n, n.worker)
		if refusal == structs.Fits {
			refusal = refusedReserved
		}
		c.refusals[refusal]++
		c.mostFree[refusal] = larger(c.mostFree[refusal], n.worker.Available())
		if refusal := n.worker.AtBest().Refuses(v.need); refusal == structs.Fits {
			c.possible++
		} else if c.whenEmpty[refusal]++; refusal == structs.RefusedCPU || refusal == structs.RefusedMemory {
			c.largest = larger(c.largest, n.worker.Capacity)
		}
	}
	v.census = c
	return c
}

func larger(a, b structs.Resources) structs.Resources {
	return structs.Resources{CPU: max(a.CPU, b.CPU), Memory: max(a.Memory, b.Memory)}
}

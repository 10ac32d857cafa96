package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// maxNamedQueues bounds the other queues that a reason speaks of.
const maxNamedQueues = 3

// explainAll records a new wait, and the end of one, at once. Other changes wait for a survey.
func (p *pass) explainAll(apps []*application) {
	for _, app := range apps {
		reason := wire.Reason{Application: app.Name, Missing: app.withheld, Waiting: app.because}
		var first *ask
		for _, a := range app.asks {
			if reason.Missing += a.Count; a.Count > 0 && (first == nil || a.Priority < first.Priority) {
				first = a
			}
		}
		waits := first != nil || app.because != ""
		if waits && app.Waiting != "" && !p.survey || len(p.round.Reasons) >= wire.MaxRoundItems {
			p.wake(p.nextSurvey)
			continue
		}
		if first != nil {
			reason.Waiting = fmt.Sprintf("%d of %d waiting: %s", reason.Missing, max(app.Count, reason.Missing), p.explain(first))
		}
		if reason.Waiting != app.Waiting || reason.Missing != app.Missing {
			p.round.Reasons = append(p.round.Reasons, reason)
		}
	}
}

// explain names what keeps an ask waiting, with its numbers and the way out.
func (p *pass) explain(a *ask) string {
	c := p.censusOf(a.view)
	if len(p.nodes) == 0 {
		return fmt.Sprintf("each needs %s; no node takes work, so start an agent without -work=false", a.Need.Resources)
	}
	if c.possible == 0 && len(a.Need.Avoid) == 0 {
		return explainImpossible(a, c)
	}
	if n := len(a.reservations); n > 0 && soft(a.reservations) == nil {
		return fmt.Sprintf("each needs %s; preemption is making room for %d, which queue %s is guaranteed", a.Need.Resources, n, a.queue.Name)
	}
	if l, q := a.limitedBy(limits, a.addition()); l != nil {
		return l.explain(q, a)
	}
	return p.explainRoom(a, c)
}

func explainImpossible(a *ask, c *census) string {
	text := fmt.Sprintf("each needs %s; no node could ever take it, even when empty: %s", describeNeed(a.Need), structs.ListRefusals(c.whenEmpty))
	if c.whenEmpty[structs.RefusedCPU]+c.whenEmpty[structs.RefusedMemory] > 0 {
		return text + fmt.Sprintf(" (at most %s); ask for less, or add a node that suits it", c.largest)
	}
	return text + "; change what it asks for, or add a node that suits it"
}

func describeNeed(n structs.Need) string {
	if n.Disk+n.VolumeDisk == 0 {
		return n.Resources.String()
	}
	return fmt.Sprintf("%s, and %s of disk", n.Resources, n.Disk+n.VolumeDisk)
}

func explainCeiling(a *ask, who string, has, ceiling structs.Resources, setting string) string {
	d := cpu
	if has.CPU+a.addition().CPU <= ceiling.CPU {
		d = memory
	}
	wayOut := "wait for some to end, or raise " + setting
	if !a.Need.Resources.Within(ceiling) {
		wayOut = "it could never fit, so ask for less or raise " + setting
	}
	return fmt.Sprintf("each needs %s; %s uses %s of its %s of %s; %s", d.of(a.Need.Resources), who, d.amount(has), setting, d.amount(ceiling), wayOut)
}

func (p *pass) explainRoom(a *ask, c *census) string {
	d, q, others := cpu, a.queue, maps.Clone(c.refusals)
	if c.refusals[structs.RefusedMemory] > c.refusals[structs.RefusedCPU] {
		d = memory
	}
	delete(others, refusedTwice)
	var parts []string
	if short := others[d.refusal]; short == 0 {
		parts = []string{"each needs " + describeNeed(a.Need)}
	} else {
		delete(others, d.refusal)
		free := d.amount(c.mostFree[d.refusal]) + " free on " + structs.Plural(short, "node")
		if short > 1 {
			free = "at most " + d.amount(c.mostFree[d.refusal]) + " free on each of " + structs.Plural(short, "node")
		}
		parts = []string{
			"each needs " + d.of(a.Need.Resources),
			fmt.Sprintf("queue %s uses %s of its %s guaranteed", q.Name, d.amount(q.used), d.amount(q.bounds.Guarantee)),
			free,
		}
	}
	if len(others) > 0 {
		parts = append(parts, structs.ListRefusals(others))
	}
	if r := soft(a.reservations); r != nil {
		return strings.Join(parts, "; ") + "; node " + r.node.worker.Node + " is reserved for it, as the work there ends"
	}
	neighbours := p.describeNeighbours(a)
	wayOut := "wait for work to end, or add a node"
	if a.Need.Node != "" {
		wayOut = "its data is on node " + a.Need.Node + ", so wait for work there to end, or stop some"
	} else if len(neighbours) > 0 && !q.guarantees(a.Need.Resources) {
		wayOut = "wait for work to end, add a node, or give queue " + q.Name + " a larger guarantee"
	}
	return strings.Join(slices.Concat(parts, neighbours, []string{wayOut}), "; ")
}

// describeNeighbours says why the largest of the other queues keep their room.
func (p *pass) describeNeighbours(a *ask) (parts []string) {
	others := slices.DeleteFunc(p.root.leaves(), func(q *queue) bool { return q == a.queue || q.used == none })
	slices.SortStableFunc(others, func(x, y *queue) int { return int(y.used.CPU - x.used.CPU) })
	for _, q := range others[:min(len(others), maxNamedQueues)] {
		how := "borrows, but ending those of its containers that are not held would not make room"
		if q.staying().Within(q.bounds.Guarantee) {
			how = "is within its guarantee"
		} else if !a.queue.isOwedBy(q, a.Need.Resources, (*queue).staying) {
			how = "borrows, and gives back only for a guarantee"
		}
		parts = append(parts, "queue "+q.Name+" "+how)
	}
	return parts
}

// dimension is one resource, for a reason to speak of.
type dimension struct {
	refusal structs.Refusal
	unit    string
	amount  func(structs.Resources) string
}

var (
	cpu    = dimension{structs.RefusedCPU, " cpu", func(r structs.Resources) string { return max(r.CPU, 0).String() }}
	memory = dimension{structs.RefusedMemory, " of memory", func(r structs.Resources) string { return r.Memory.String() }}
)

func (d dimension) of(r structs.Resources) string { return d.amount(r) + d.unit }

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

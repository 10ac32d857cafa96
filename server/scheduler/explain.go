package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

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
	c := p.censusOf(a)
	if len(p.nodes) == 0 {
		return fmt.Sprintf("each needs %s; no node takes work yet, so wait for one that is starting, or start an agent without -work=false", a.Need.Resources)
	}
	if c.possible == 0 && len(a.Need.Avoid) == 0 {
		return explainImpossible(a, c)
	}
	if a.Gang && c.seats < a.Count {
		return fmt.Sprintf("%s; the nodes could hold only %d, even when empty; lower count, ask for less, or add nodes that suit it", describeGang(a), c.seats)
	}
	if n := len(a.reservations); n > 0 && soft(a.reservations) == nil {
		return fmt.Sprintf("each needs %s; preemption is making room for %d, which queue %s is guaranteed", a.Need.Resources, n, a.queue.Name)
	}
	if l, q := a.limitedBy(limits, a.addition()); l != nil && a.hold != nil {
		return l.explain(q, a) + "; what ends is kept for it" + describeAwaited(a.hold)
	} else if l != nil {
		return l.explain(q, a)
	}
	if h := p.limitingHold(a); h != nil {
		return fmt.Sprintf("each needs %s; the rest of its queue's limit is %s", a.size(), p.describeHold(h))
	} else if a.Gang {
		return p.explainGang(a)
	}
	return p.explainRoom(a, c)
}

func describeGang(a *ask) string {
	return fmt.Sprintf("its gang needs room for %s at once, each of %s", structs.Plural(a.Count, "rank"), a.size())
}

func (p *pass) explainGang(a *ask) string {
	parts := slices.Concat([]string{describeGang(a), fmt.Sprintf("there is room for %d", p.roomFor(a))}, p.describeUsers(a))
	if a.hold != nil {
		return strings.Join(parts, "; ") + "; the rest is kept for it on " + structs.Plural(len(a.hold.nodes), "node") + ", as the work there ends" + describeAwaited(a.hold)
	}
	return strings.Join(slices.Concat(parts, p.describeHolds(a), p.describeNeighbours(a), []string{"wait for work to end, or add a node"}), "; ")
}

func describeAwaited(h *hold) string {
	if h.awaited() == "" {
		return ""
	}
	return "; it waits for job " + h.awaited() + ", which has no time_limit"
}

func (p *pass) describeHold(h *hold) string {
	text := fmt.Sprintf("kept for the %s of gang %s", structs.Plural(h.ask.Count, "rank"), h.ask.application)
	if h.awaited() != "" && h.until <= p.now.Add(horizon) {
		text += ", but for jobs with a time_limit of at most " + horizon.String()
	} else if h.until > p.now {
		text += ", but for jobs whose time_limit ends by " + h.until.Std().Format(time.TimeOnly+" MST on "+time.DateOnly)
	}
	return text
}

// describeHolds names the first gang that keeps room which the ask could use.
func (p *pass) describeHolds(a *ask) []string {
	for _, h := range p.holds {
		if a.firstUnheld(h.nodes) != nil {
			return []string{"room is " + p.describeHold(h)}
		}
	}
	return nil
}

// describeUsers compares the ask's user with the others who have most of its queue.
func (p *pass) describeUsers(a *ask) []string {
	q := a.queue
	others := slices.DeleteFunc(slices.Collect(maps.Values(q.accounts)), func(u *account) bool { return u.user == a.user || u.used.IsZero() })
	if len(others) == 0 || p.firstFormat {
		return nil
	}
	slices.SortFunc(others, func(x, y *account) int {
		return cmp.Or(cmp.Compare(y.used.DominantShare(q.capacity), x.used.DominantShare(q.capacity)), cmp.Compare(x.user, y.user))
	})
	shares := structs.Each(slices.Concat([]*account{a.account()}, others[:min(len(others), maxNamedQueues)]), func(u *account) string {
		return fmt.Sprintf("user %q has %.0f%% of the room (%.0f%% lately)", u.user, 100*u.used.DominantShare(q.capacity), 100*u.recentAt(p.now))
	})
	if standing := p.standing(q, a.app.Priority); standing < a.app.Priority {
		return []string{strings.Join(shares, ", "), fmt.Sprintf("its priority of %d counts as %d against other users, by the queue's max_priority", a.app.Priority, standing)}
	}
	return []string{strings.Join(shares, ", ")}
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

func explainCeiling(a *ask, who string, has, ceiling structs.Quantity, setting string) string {
	d, wanted, subject := cpu, a.size(), "each needs"
	if a.Gang {
		wanted, subject = wanted.Times(a.Count), "its gang needs"
	}
	if kind := has.Plus(a.addition()).For(wanted).CountedBeyond(ceiling); kind != "" {
		d = counted(kind)
	} else if has.CPU+a.addition().CPU <= ceiling.CPU {
		d = memory
	}
	wayOut := "wait for some to end, or raise " + setting
	if !wanted.Within(ceiling) {
		wayOut = "it could never fit, so ask for less or raise " + setting
	}
	return fmt.Sprintf("%s %s; %s uses %s of its %s of %s; %s", subject, d.of(wanted), who, d.amount(has), setting, d.amount(ceiling), wayOut)
}

func (p *pass) explainRoom(a *ask, c *census) string {
	d, q, others := cpu, a.queue, maps.Clone(c.refusals)
	if c.refusals[structs.RefusedMemory] > c.refusals[structs.RefusedCPU] {
		d = memory
	}
	for _, kind := range slices.Sorted(maps.Keys(a.Need.Counted)) {
		if scarce := counted(kind); c.refusals[scarce.refusal] > c.refusals[d.refusal] {
			d = scarce
		}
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
			"each needs " + d.of(a.size()),
			fmt.Sprintf("queue %s uses %s of its %s guaranteed", q.Name, d.amount(q.used), d.amount(q.bounds.Guarantee)),
			free,
		}
	}
	if len(others) > 0 {
		parts = append(parts, structs.ListRefusals(others))
	}
	parts = slices.Concat(parts, p.describeUsers(a), p.describeHolds(a))
	if r := soft(a.reservations); r != nil {
		return strings.Join(parts, "; ") + "; node " + r.node.worker.Node + " is reserved for it, as the work there ends"
	}
	neighbours := p.describeNeighbours(a)
	wayOut := "wait for work to end, or add a node"
	if a.Need.Node != "" {
		wayOut = "its data is on node " + a.Need.Node + ", so wait for work there to end, or stop some"
	} else if len(neighbours) > 0 && !q.guarantees(a.size()) {
		wayOut = "wait for work to end, add a node, or give queue " + q.Name + " a larger guarantee"
	}
	return strings.Join(slices.Concat(parts, neighbours, []string{wayOut}), "; ")
}

// describeNeighbours says why the largest of the other queues keep their room.
func (p *pass) describeNeighbours(a *ask) (parts []string) {
	here := p.narrowScope(a.Need.Constraints, a.Need.Counted)
	others := slices.DeleteFunc(p.root.leaves(), func(q *queue) bool { return q == a.queue || q.used.IsZero() || here != nil && here.used[q].IsZero() })
	slices.SortStableFunc(others, func(x, y *queue) int { return int(y.used.CPU - x.used.CPU) })
	for _, q := range others[:min(len(others), maxNamedQueues)] {
		how := "borrows, but ending those of its containers that are not held would not make room"
		if isOwed := p.owes(q, a, a.addition(), staying); !isOwed && q.staying().Within(q.bounds.Guarantee) {
			how = "is within its guarantee"
		} else if !isOwed {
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
	amount  func(structs.Quantity) string
}

var (
	cpu    = dimension{structs.RefusedCPU, " cpu", func(r structs.Quantity) string { return max(r.CPU, 0).String() }}
	memory = dimension{structs.RefusedMemory, " of memory", func(r structs.Quantity) string { return r.Memory.String() }}
)

func counted(kind string) dimension {
	return dimension{structs.TooLittleFree(kind), " " + kind, func(r structs.Quantity) string { return strconv.Itoa(r.Counted[kind]) }}
}

func (d dimension) of(r structs.Quantity) string { return d.amount(r) + d.unit }

const refusedReserved structs.Refusal = "reserved for other work"

// census counts why the nodes refuse a shape.
type census struct {
	// clock is the scheduler's when the census was taken.
	clock               uint64
	refusals, whenEmpty map[structs.Refusal]int
	// mostFree is the most of each resource that is free on a node with that refusal.
	mostFree map[structs.Refusal]structs.Quantity
	// possible counts the nodes that could take it when empty, and largest is the most that any other offers.
	possible int
	largest  structs.Resources
	// seats counts how many a gang could have on empty nodes, up to structs.MaxGang.
	seats int
}

func (s *Scheduler) censusOf(a *ask) *census {
	v := a.view
	if v.census != nil && v.census.clock == s.clock {
		return v.census
	}
	c := &census{clock: s.clock, refusals: map[structs.Refusal]int{}, whenEmpty: map[structs.Refusal]int{}, mostFree: map[structs.Refusal]structs.Quantity{}}
	for _, n := range s.nodes {
		refusal := v.refusal(n, n.worker)
		if refusal == structs.Fits {
			refusal = refusedReserved
		}
		c.refusals[refusal]++
		most := c.mostFree[refusal]
		most.Resources = larger(most.Resources, n.worker.Available())
		for kind := range v.need.Counted {
			most = most.Plus(structs.Quantity{Counted: map[string]int{kind: max(n.worker.Counted[kind]-n.worker.UsedCounted[kind]-most.Counted[kind], 0)}})
		}
		c.mostFree[refusal] = most
		if refusal := n.worker.AtBest().Refuses(v.need); refusal == structs.Fits {
			if c.possible++; a.Gang {
				c.seats += a.seatsOn(n.worker.AtBest(), structs.MaxGang-c.seats)
			}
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

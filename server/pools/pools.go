// Package pools works out how many machines a pool lacks, or which it can do without, by placing work on copies of
// the nodes. It is a pure function of the state. `muster autoscale-nodes` acts on the result.
package pools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// maxPlaced bounds the work of one plan. What is left over counts in the next, once there are machines for this much.
	maxPlaced = 100_000
	// maxCandidates is how many of the emptiest nodes are tried for removal.
	maxCandidates = 8
)

// node is a copy of one that takes work.
type node struct {
	// now has the room that is free or is being freed, and lean also the room of work that only fills idle room.
	now, lean structs.Worker
	inPool    bool
	// work is what would have to move if the node went, and used its room, with that of what is placed here.
	work []*structs.Container
	used structs.Quantity
}

type plan struct {
	*wire.PoolQuery
	state *fsm.State
	nodes []node
	// blank is a new machine. If isGuess, nothing is known of it but its pool and perhaps its size.
	blank   node
	isGuess bool
	added   int
	placed  int
}

// Plan answers a query.
func Plan(state *fsm.State, q *wire.PoolQuery) (view.PoolPlan, error) {
	for _, name := range q.Queues {
		if state.Queue(name) == nil {
			return view.PoolPlan{}, view.NoSuchQueue(structs.Invalid, name, structs.Each(state.Queues(), func(q *structs.Queue) string { return q.Name }))
		}
	}
	p := &plan{PoolQuery: q, state: state}
	out := view.PoolPlan{Machines: p.machines(), Size: p.copyNodes()}
	for _, app := range state.Applications() {
		if before := p.added; p.placeWaiting(app) && p.added > before && out.Why == "" {
			out.Why = fmt.Sprintf("%s %s waits for %s", app.Kind, app.Name, structs.Plural(app.Missing, "container"))
		}
	}
	for !p.hasHeadroom(p.nodes) && p.addBlank() {
		out.Why = cmp.Or(out.Why, fmt.Sprintf("the pool lacks its headroom of %s", q.Headroom))
	}
	if out.Lacks = p.added; out.Size.IsZero() {
		out.Lacks = min(out.Lacks, 1) // the first shows how large they are
	}
	if out.Lacks == 0 {
		out.Spare = p.spare()
	}
	return out, nil
}

func (p *plan) inPool(w *structs.Worker) bool {
	return w.Meets((&structs.QueueSpec{Pool: p.Pool}).PoolConstraints())
}

// counts reports whether machines are kept for a queue's work.
func (p *plan) counts(queue string) bool {
	return len(p.Queues) == 0 || slices.ContainsFunc(p.Queues, func(name string) bool { return strings.HasPrefix(queue+".", name+".") })
}

func (p *plan) liveOn(name string) []*structs.Container {
	return slices.DeleteFunc(p.state.ContainersOn(name), (*structs.Container).Ended)
}

func (p *plan) machines() []view.Machine {
	names := slices.Clone(p.Watch)
	for _, w := range p.state.Workers() {
		if p.inPool(w) {
			names = append(names, w.Node)
		}
	}
	return structs.Each(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) view.Machine {
		m := view.Machine{Node: name, Empty: p.state.IsEmpty(name), Barred: p.state.IsBarred(name)}
		if w := p.state.Worker(name); w != nil {
			m.Joined, m.InPool, m.Draining, m.Silent = true, p.inPool(w), w.Drain != nil, w.SilentSince != 0
			m.InService = m.InPool && w.Trouble() == structs.Fits
		}
		return m
	})
}

// copyNodes returns the size of a new machine, which is taken to be like the one that joined last.
func (p *plan) copyNodes() structs.Quantity {
	var newest *structs.Worker
	for _, w := range p.state.Workers() {
		if p.inPool(w) && (newest == nil || w.CreateIndex > newest.CreateIndex) {
			newest = w
		}
		if w.Trouble() == structs.Fits {
			p.nodes = append(p.nodes, p.copyOf(w))
		}
	}
	size := p.Size
	blank := &structs.Worker{Fingerprint: structs.Fingerprint{
		Meta: p.Pool, Capacity: cmp.Or(size.Resources, structs.Resources{CPU: structs.MaxCPU, Memory: structs.MaxMemory}), Counted: size.Counted,
	}}
	if p.isGuess = newest == nil; !p.isGuess {
		blank, size = newest.AtBest(), structs.Quantity{Resources: newest.Capacity, Counted: newest.Counted}
		blank.Node, blank.Leaving = "", false
		for _, c := range p.liveOn(newest.Node) {
			if p.isOnEveryNode(c) {
				blank.Take(c.Lease)
			}
		}
	}
	p.blank = node{now: *blank, lean: *blank, inPool: true}
	return size
}

func (p *plan) isOnEveryNode(c *structs.Container) bool {
	app := p.state.Application(c.Application)
	return app != nil && app.EveryNode
}

func (p *plan) copyOf(w *structs.Worker) node {
	n := node{now: *w, lean: *w, inPool: p.inPool(w)}
	for _, c := range p.liveOn(w.Node) {
		switch {
		case c.Stop != nil:
			n.now.Free(c.Lease)
			n.lean.Free(c.Lease)
		case p.isOnEveryNode(c):
		case p.counts(c.Queue) || c.Held(): // a match yields to nobody, whatever its queue
			n.work, n.used = append(n.work, c), n.used.Plus(c.Quantity())
		default:
			n.lean.Free(c.Lease)
		}
	}
	return n
}

func (p *plan) addBlank() bool {
	if p.added == wire.MaxPoolMachines {
		return false
	}
	p.nodes, p.added = append(p.nodes, p.blank), p.added+1
	return true
}

// placeWaiting reports whether the application has work that a machine could help. What fits on the nodes as they
// are waits for something else, such as its queue's limit, and adds none.
func (p *plan) placeWaiting(app *structs.Application) bool {
	if app.Missing == 0 || !p.counts(app.Queue) || !app.Unfinished() || app.IsAwaiting() || app.EveryNode || app.External != nil {
		return false
	}
	// An index that has data somewhere can start only there.
	missing := min(app.Missing, app.Count-len(p.state.VolumeSets(app.Name))-len(p.state.Pins(app.Name)))
	need := p.state.Need(app, app.Revision)
	onBlank := need
	if p.isGuess {
		onBlank = structs.Need{Resources: need.Resources, Constraints: need.Constraints}
		if !p.Size.IsZero() {
			onBlank.Counted = need.Counted
		}
	}
	for i := 0; missing > 0 && p.placed < maxPlaced; {
		if i == len(p.nodes) && (p.blank.now.Refuses(onBlank) != structs.Fits || !p.addBlank()) {
			break
		}
		n, here := &p.nodes[i], need
		if n.now.Node == "" {
			here = onBlank
		}
		if n.now.Refuses(here) != structs.Fits {
			i++
			continue
		}
		n.lean.Take(n.now.Grant(here))
		n.used, missing, p.placed = n.used.Plus(here.Quantity()), missing-1, p.placed+1
	}
	return true
}

func (p *plan) hasHeadroom(nodes []node) bool {
	freeOn := func(w *structs.Worker) structs.Quantity {
		return structs.Quantity{Resources: w.Available(), Counted: w.Counted}.Minus(structs.Quantity{Counted: w.UsedCounted})
	}
	var free, used structs.Quantity
	for i := range nodes {
		if n := &nodes[i]; n.inPool {
			free, used = free.Plus(freeOn(&n.lean)), used.Plus(n.used)
		}
	}
	each := freeOn(&p.blank.lean)
	isEnough := func(free, used, each int64) bool {
		if p.Headroom.IsShare() {
			return each <= 0 || free >= p.Headroom.Beside(used)
		}
		return each <= 0 || max(free, 0)/each >= p.Headroom.Beside(0)
	}
	for kind, n := range each.Counted {
		if !isEnough(int64(free.Counted[kind]), int64(used.Counted[kind]), int64(n)) {
			return false
		}
	}
	// Memory goes by the MiB, so that no sum overflows.
	return isEnough(int64(free.CPU), int64(used.CPU), int64(each.CPU)) &&
		isEnough(int64(free.Memory/structs.MiB), int64(used.Memory/structs.MiB), int64(each.Memory/structs.MiB))
}

// spare never picks a server, a node whose directories hold a fleet's data, or one that a moving volume or waiting work is counted on.
func (p *plan) spare() string {
	type candidate struct {
		at, held, volumes int
		share             float64
	}
	var candidates []candidate
	for i := range p.nodes {
		n := &p.nodes[i]
		c, actual := candidate{at: i, volumes: len(p.state.VolumeSetsOn(n.now.Node)), share: n.used.Resources.DominantShare(n.now.Capacity)}, structs.Resources{}
		for _, container := range n.work {
			if actual = actual.Plus(container.Resources); container.Held() {
				c.held++
			}
		}
		isCountedOn := actual != n.used.Resources || p.state.IsReceiving(n.now.Node)
		if member := p.state.Member(n.now.Node); n.inPool && member != nil && member.Server == nil && len(p.state.PinsOn(n.now.Node)) == 0 && !isCountedOn {
			candidates = append(candidates, c)
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.volumes, b.volumes), cmp.Compare(a.held, b.held), cmp.Compare(a.share, b.share))
	})
	for _, c := range candidates[:min(len(candidates), maxCandidates)] {
		if p.canDoWithout(c.at) {
			return p.nodes[c.at].now.Node
		}
	}
	return ""
}

// canDoWithout counts the node's matches too, though they would only be waited for: their players will want another.
func (p *plan) canDoWithout(at int) bool {
	going, others := &p.nodes[at], slices.Delete(slices.Clone(p.nodes), at, at+1)
	if len(others) == 0 && len(p.state.VolumeSetsOn(going.now.Node)) > 0 {
		return false
	}
	for _, c := range going.work {
		need := structs.Need{Resources: c.Resources, Counted: c.Counted, Constraints: p.state.WithPool(nil, c.Queue)}
		if app := p.state.Application(c.Application); app != nil && app.External == nil {
			need = p.state.Need(app, app.Revision)
		}
		for _, v := range need.Volumes {
			need.VolumeDisk += v.Size
		}
		i := slices.IndexFunc(others, func(n node) bool { return n.lean.Refuses(need) == structs.Fits })
		if i < 0 {
			return false
		}
		others[i].used = others[i].used.Plus(others[i].lean.Grant(need).Quantity())
	}
	return p.hasHeadroom(others)
}

// Package fleet is the built-in master that keeps a number of containers running.
// It is a pure function of the state.
//
// Claimed containers are set aside first: they fill places in the count, but cannot
// be handed out, so the pace of a rollout is measured among the others.
package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

type containers = []*structs.Container

// Nodes is what the master needs to know of them.
type Nodes struct {
	IsDraining func(node string) bool
	// Pins is nil unless the fleet's indexes stay with their data.
	Pins map[int]Pin
	// HasVolumes has a count of N always mean the indexes below N, which callers know by name. A buffer takes any.
	HasVolumes bool
}

// Demand is what a buffer follows beside the fleet's claimed containers.
type Demand struct {
	// Waiting counts the claims that have found no container.
	Waiting int
	Room    structs.Room
}

// planning is one run of the master.
type planning struct {
	wire.Plan
	fleet *structs.Application
	// live leaves out the settled.
	live    containers
	settled *Settled
	Nodes
	clock structs.Clock

	// count is the fleet's size, and want how many unclaimed containers that leaves.
	count, want int
	claimed     containers
	// Each unclaimed, active container is in one of these. The spared are outdated ones
	// that a pause or canaries keep, and the stale are those that are due to be replaced.
	current, spared, stale containers
	// These are the rest of claimed, current and stale, which are settled.
	moreClaimed, moreCurrent, moreStale unseen
	// vacating counts the containers on their way out whose places are kept for successors.
	vacating int
	// open counts the places that the current revision may have.
	open int
	// lapsed counts the empty places that a pause or canaries keep for the fallback revision.
	lapsed int
	// missing counts the containers of the current revision that the fleet could start now.
	missing int
}

// Plan brings a fleet to its count, on its current revision and off the nodes that are being drained.
// Each of its live containers is in either live or settled.
func Plan(fleet *structs.Application, live []*structs.Container, settled *Settled, nodes Nodes, demand Demand, clock structs.Clock) wire.Plan {
	p := &planning{
		fleet: fleet, live: live, settled: settled, Nodes: nodes, clock: clock,
		moreClaimed: allOf(&settled.claimed), moreCurrent: allOf(&settled.current), moreStale: allOf(&settled.stale),
	}
	active := p.RemoveObsolete(fleet, live, clock)
	if fleet.Stopped {
		return p.Plan
	}
	if fleet.EveryNode {
		// The count leaves these nodes out, and the state machine removes what is on them.
		active = slices.DeleteFunc(active, func(c *structs.Container) bool { return c.SilentSince != 0 || nodes.IsDraining(c.Node) })
	}
	if p.buffersVolumes() {
		active = slices.DeleteFunc(active, p.isOutOfReach)
	}
	p.count = p.size(active, demand)
	surge, unavailable := p.sort(p.dropSurplusIndexes(active))
	p.retire(unavailable)
	p.ask(surge)
	p.followRollout()
	p.explainStaying()
	return p.Plan
}

func (p *planning) allClaimed() int { return len(p.claimed) + p.moreClaimed.count }
func (p *planning) allCurrent() int { return len(p.current) + p.moreCurrent.count }
func (p *planning) allStale() int   { return len(p.stale) + p.moreStale.count }

// sort divides the active containers, removes those beyond the count, and returns the pace at which to replace the stale.
func (p *planning) sort(active containers) (surge, unavailable int) {
	claimed, free := split(active, func(c *structs.Container) bool { return c.Claim != nil })
	p.claimed = p.shrink(claimed, &p.moreClaimed, p.count)
	p.want = max(p.count-p.allClaimed(), 0)
	for _, c := range p.live {
		if !c.Active() && p.keepsPlace(c) {
			p.vacating++
		}
	}
	displaced, staying := split(free, p.isDisplaced)
	outdated, current := split(staying, p.isOutdated)
	p.orderForRemoval(outdated)
	p.open = p.allowance(len(current) + p.moreCurrent.count)
	closed := max(p.want-p.open, 0)
	due := max(len(outdated)-closed, 0)
	p.spared, p.stale = outdated[due:], slices.Concat(outdated[:due], displaced)
	p.current = p.shrink(current, &p.moreCurrent, p.want-len(p.spared))
	if p.fleet.Fallback() != 0 {
		p.lapsed = max(min(closed, p.want-p.allCurrent()-p.vacating)-len(p.spared), 0)
	}
	switch {
	case p.recreates():
	case p.Pins != nil || slices.ContainsFunc(outdated, func(c *structs.Container) bool { return c.Writes.Exclusive() }):
		return 0, max(p.fleet.Update.Unavailable.Ceil(p.want), 1)
	case due+p.moreStale.count == 0 && len(displaced) > 0:
		return len(displaced), 0 // to stop one first would free no room that its replacement may use
	}
	return p.fleet.Update.Pace(p.want)
}

func (p *planning) isOutdated(c *structs.Container) bool {
	return c.Revision != p.fleet.Revision || p.restarts(c)
}

// restarts reports whether a container of the current revision is to be replaced for a change of a template.
func (p *planning) restarts(c *structs.Container) bool {
	return c.AwaitsRestart() && c.Revision == p.fleet.Revision && p.fleet.Rollout == nil && !c.Held()
}

func (p *planning) isDisplaced(c *structs.Container) bool {
	return p.IsDraining(c.Node) && p.Pins[c.Index].Node == ""
}

func (p *planning) keepsPlace(c *structs.Container) bool {
	return p.fleet.ReplacesInPlace(c) && !p.isDisplaced(c) && (!p.HasVolumes || p.fleet.WantsIndex(c.Index))
}

// buffersVolumes reports whether the fleet may pass over an index whose volumes it cannot have. Its callers want any server that is ready.
func (p *planning) buffersVolumes() bool { return p.HasVolumes && p.fleet.Buffer != nil }

// isOutOfReach reports whether an unclaimed container has been silent for lost_after. It keeps its index, but fills no place in a buffer.
func (p *planning) isOutOfReach(c *structs.Container) bool {
	if c.SilentSince == 0 || c.Claim != nil {
		return false
	}
	lostAt := p.clock.LostAt(c.SilentSince, p.fleet.LostAfter)
	if p.clock.Now < lostAt {
		p.Wake(lostAt)
	}
	return p.clock.Now >= lostAt
}

// shrink removes the containers beyond the first most, and returns the rest.
func (p *planning) shrink(some containers, more *unseen, most int) containers {
	surplus := len(some) + more.count - most
	if surplus <= 0 || p.fleet.EveryNode {
		return some
	}
	some = append(some, p.reveal(more, surplus)...)
	p.orderForRemoval(some)
	for _, c := range some[:surplus] {
		p.removeSurplus(c)
	}
	return some[surplus:]
}

func (p *planning) removeSurplus(c *structs.Container) {
	p.Remove(p.fleet, c, fmt.Sprintf("its fleet was scaled to %d", p.count))
}

// retire removes the stale containers that can be done without. A claimed one loses
// nothing by being marked, since it runs on until it is let go.
func (p *planning) retire(unavailable int) {
	if p.recreates() && slices.ContainsFunc(p.awaited(), p.mustStay) {
		return // none could start until that one has ended, so the others go on serving
	}
	// One on a silent node is likely to be serving, so it is not given up for nothing.
	counts := func(c *structs.Container) bool { return c.Ready() || c.LastReady() && !p.mustStay(c) }
	spare := countIf(p.current, p.isAvailable) + countIf(p.spared, (*structs.Container).Ready) + countIf(p.stale, counts) - (p.want - unavailable)
	spare += p.moreCurrent.inTouch + p.moreStale.count
	p.stale = append(p.stale, p.reveal(&p.moreStale, spare)...)
	p.orderForRemoval(p.stale)
	p.stale = p.replace(p.stale, func(c *structs.Container) bool {
		if p.mustStay(c) {
			return false
		}
		if counts(c) {
			spare--
		}
		return spare >= 0 || !counts(c)
	})
	replaced := p.recreates() || p.allStale() == 0 && p.isProven()
	p.claimed = p.replace(p.claimed, func(c *structs.Container) bool {
		return p.isDisplaced(c) || p.isOutdated(c) && replaced && !p.fleet.HeldBack()
	})
}

// replace removes the containers that are due, and returns the rest.
func (p *planning) replace(some containers, isDue func(*structs.Container) bool) containers {
	due, rest := split(some, isDue)
	for _, c := range due {
		if p.isDisplaced(c) {
			p.Remove(p.fleet, c, structs.DrainedReason(c.Node))
			continue
		}
		if p.restarts(c) {
			if p.Remove(p.fleet, c, c.RestartReason()); p.fleet.Update.Strategy == structs.InPlace {
				p.Removals[len(p.Removals)-1].Drain.Restart = true
				p.vacating++
			}
			continue
		}
		p.Remove(p.fleet, c, fmt.Sprintf("revision %d replaces it", p.fleet.Revision))
		if p.fleet.Fallback() != 0 && p.allCurrent()+p.vacating >= p.open {
			continue // it is only one too many
		}
		if p.Removals[len(p.Removals)-1].Drain.Successor = p.fleet.Revision; c.Claim == nil && p.keepsPlace(c) {
			p.vacating++
		}
	}
	return rest
}

func (p *planning) ask(surge int) {
	fleet := p.fleet
	wanted := min(p.want, p.want+surge-p.allStale()) - p.allCurrent() - len(p.spared) - p.vacating
	old := min(p.lapsed, wanted)
	if fleet.IsAwaiting() { // only the revision before may start
		p.Withheld, wanted = max(wanted-old, 0), old
	}
	switch retryAt, awaited := fleet.Crashes.RetryAt(), p.awaited(); {
	case fleet.EveryNode && p.count == 0:
		p.Waiting = "no node meets its constraints, so change them or add a node that does"
	case len(awaited) > 0 && p.recreates():
		p.Withheld, p.Waiting = p.Withheld+max(wanted, 0), p.describeAwaited(awaited)
	case wanted <= 0 && slices.ContainsFunc(awaited, (*structs.Container).Held):
		p.Waiting = p.describeAwaited(awaited)
	case wanted <= 0:
	case p.clock.Now < retryAt:
		p.Wake(retryAt)
		p.Withheld, p.missing = wanted, wanted-old
		p.Waiting = fmt.Sprintf("backing off for %s after %d crashes in a row; the last was %s",
			retryAt.Sub(fleet.Crashes.Last), fleet.Crashes.InARow, fleet.LastFailure)
	default:
		first := min(wanted-old, wire.MaxPlacements)
		indexes := p.freeIndexes(first + min(old, wire.MaxPlacements))
		p.Ask = p.withhold(structs.Ask{Count: wanted - old, Indexes: indexes[:first]})
		p.Fallback = p.withhold(structs.Ask{ID: 1, Revision: fleet.Fallback(), Count: old, Indexes: indexes[first:]})
		p.missing = p.Ask.Count
	}
}

// freeIndexes returns the first n indexes that no container which stays has.
func (p *planning) freeIndexes(n int) []int {
	taken := map[int]bool{}
	for _, c := range slices.Concat(p.current, p.spared, p.claimed) {
		taken[c.Index] = true
	}
	for _, c := range p.live {
		taken[c.Index] = taken[c.Index] || p.keepsPlace(c)
	}
	for _, c := range p.stale {
		taken[c.Index] = taken[c.Index] || p.takesTurns()
	}
	if p.buffersVolumes() { // it waits only for a container that is sure to end soon
		for _, c := range p.live {
			taken[c.Index] = taken[c.Index] || c.Held() || c.SilentSince != 0
		}
		for index, pin := range p.Pins {
			taken[index] = taken[index] || pin.Away
		}
	}
	return p.firstIndexes(n, taken)
}

func (p *planning) move(m wire.Move) {
	m.Application, m.Generation = p.fleet.Name, p.fleet.Generation
	p.Moves = append(p.Moves, m)
}

func split(all containers, test func(*structs.Container) bool) (yes, no containers) {
	for _, c := range all {
		if test(c) {
			yes = append(yes, c)
		} else {
			no = append(no, c)
		}
	}
	return yes, no
}

func countIf(all containers, test func(*structs.Container) bool) (n int) {
	for _, c := range all {
		if test(c) {
			n++
		}
	}
	return n
}

// size returns the fleet's count. With a buffer it grows with each claim. A surplus is
// kept for a while, in case it is claimed, but what ends meanwhile is not replaced.
func (p *planning) size(active containers, demand Demand) int {
	fleet := p.fleet
	if fleet.Buffer == nil {
		return fleet.Count
	}
	buffer, schedule, changesAt := fleet.Buffer.At(p.clock.Now)
	if changesAt != 0 {
		p.Wake(changesAt)
	}
	claims := structs.CountClaims(p.live)
	if leaving := claims.Active - structs.CountClaims(active).Active; leaving > 0 { // this plan removes them
		claims = structs.Claims{Active: claims.Active - leaving, Draining: claims.Draining + leaving}
	}
	claims.Active, claims.Draining = claims.Active+p.moreClaimed.count, claims.Draining+p.settled.abandonedClaims
	claims.Waiting, claims.Room, claims.Advised = demand.Waiting, demand.Room, fleet.Advised
	size := wire.Size{Count: buffer.Count(claims), Schedule: schedule}
	since := cmp.Or(fleet.SurplusSince, p.clock.Now)
	if have, shrinkAt := min(fleet.Count, len(active)+p.settled.active()), since.Add(*buffer.ShrinkAfter); have > size.Count && p.clock.Now < shrinkAt {
		size.Count, size.SurplusSince = have, since
		p.Wake(shrinkAt)
	}
	if size != (wire.Size{Count: fleet.Count, SurplusSince: fleet.SurplusSince, Schedule: fleet.InSchedule}) {
		p.move(wire.Move{Resize: &size})
	}
	return size.Count
}

// orderForRemoval puts first the containers that are missed least: the unready, then the
// unheld, then by rising deletion cost, then in a packed fleet those on its emptiest nodes,
// then by falling index.
func (p *planning) orderForRemoval(some containers) {
	neighbours := map[string]int{}
	if p.fleet.Pack && len(some) > 1 {
		for _, c := range slices.Concat(p.live, p.settled.current.Items(), p.settled.claimed.Items(), p.settled.abandoned.Items()) {
			neighbours[c.Node]++
		}
	}
	slices.SortFunc(some, func(a, b *structs.Container) int { return compareForRemoval(a, b, neighbours) })
}

func compareForRemoval(a, b *structs.Container, neighbours map[string]int) int {
	if order := cmp.Or(
		structs.FalseFirst(a.Ready(), b.Ready()),
		structs.FalseFirst(a.Held(), b.Held()),
		cmp.Compare(a.DeletionCost(), b.DeletionCost()),
		cmp.Compare(neighbours[a.Node], neighbours[b.Node]),
		cmp.Compare(b.Index, a.Index),
	); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.CreateIndex, b.CreateIndex), cmp.Compare(a.ID, b.ID))
}

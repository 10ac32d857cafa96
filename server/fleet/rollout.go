package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// allowance returns how many unclaimed containers may be of the current revision, given how many are.
func (p *planning) allowance(current int) int {
	switch {
	case !p.fleet.HeldBack():
		return p.want
	case p.fleet.Rollout.Paused || p.fleet.IsAwaiting():
		return current + p.vacating
	}
	claimedCanaries := p.allClaimed() - countIf(p.claimed, p.isOutdated)
	return max(p.fleet.Update.Canaries.Ceil(p.count)-claimedCanaries, 0)
}

// isAvailable reports whether a container is of the current revision, and can stand in for another.
// One with no check is ready as soon as it runs, so only its uptime tells it from one that crashes.
func (p *planning) isAvailable(c *structs.Container) bool {
	if !c.Ready() || p.isOutdated(c) {
		return false
	}
	due := provenAt(p.fleet, c)
	if p.clock.Now < due && (p.fleet.Rollout != nil || p.allStale() > 0) {
		p.Wake(due)
	}
	return p.clock.Now >= due
}

func provenAt(fleet *structs.Application, c *structs.Container) structs.Time {
	return c.RunningSince.Add(*fleet.Update.MinUptime)
}

// isProven reports whether the current revision fills the places that are open to it. A
// buffer that is claimed from all the time is never full, so there one container will do.
func (p *planning) isProven() bool {
	available := countIf(p.current, p.isAvailable) + p.moreCurrent.inTouch
	return available+p.vacating >= p.want-len(p.spared)-p.lapsed || p.fleet.Buffer != nil && available+countIf(p.claimed, p.isAvailable)+p.moreClaimed.inTouch > 0
}

// awaited returns the old containers that must end before new ones start.
func (p *planning) awaited() containers {
	awaited, _ := split(p.live, func(c *structs.Container) bool {
		switch {
		case !p.recreates():
			return !c.Active() && p.keepsPlace(c)
		case p.fleet.EveryNode && !c.Active() && c.SilentSince == 0 && !p.IsDraining(c.Node):
			return true // its successor would be on the same node, whatever its index
		}
		return p.isOutdated(c) && (p.fleet.Rollout != nil || c.Revision == 0 || c.Active() || p.restarts(c))
	})
	return awaited
}

func (p *planning) describeAwaited(awaited containers) string {
	text := fmt.Sprintf("its strategy is %s, so it waits for %s to end", p.fleet.Update.Strategy, structs.Plural(len(awaited), "outdated container"))
	if i := slices.IndexFunc(awaited, func(c *structs.Container) bool { return c.SilentSince != 0 }); i >= 0 {
		return text + "; " + describeSilent(awaited[i])
	}
	if held, _ := split(awaited, (*structs.Container).Held); len(held) > 0 {
		text += fmt.Sprintf("; %d held, such as %s", len(held), held[0].ID)
	}
	return text
}

// followRollout records how far the rollout has come, and ends it one way or the other.
func (p *planning) followRollout() {
	fleet, r := p.fleet, p.fleet.Rollout
	if r == nil || fleet.IsAwaiting() {
		return
	}
	arrived := p.allStale()+p.vacating+len(p.Removals) == 0 && p.isProven()
	if arrived && len(p.spared)+p.lapsed+countIf(p.claimed, p.isOutdated) == 0 {
		p.move(wire.Move{Finish: true})
		return
	}
	next := structs.RolloutProgress{Newest: r.Newest, AwaitsPromotion: arrived && !r.Paused}
	for _, c := range slices.Concat(p.current, p.claimed) {
		if p.isAvailable(c) {
			next.Newest = max(next.Newest, c.CreatedAt)
		}
	}
	switch {
	case r.Paused:
		p.Waiting = cmp.Or(p.Waiting, fmt.Sprintf("revision %d is paused; `muster resume %s` goes on, and `muster rollback %[2]s` goes back", fleet.Revision, fleet.Name))
	case next.AwaitsPromotion:
		p.Waiting = cmp.Or(p.Waiting, fmt.Sprintf("the canaries of revision %d are ready; `muster promote %s` goes on, and `muster rollback %[2]s` goes back", fleet.Revision, fleet.Name))
	case !p.isStalled():
	case next.Newest > r.Newest:
		next.StalledSince = p.clock.Now
	default:
		next.StalledSince = cmp.Or(r.StalledSince, p.clock.Now)
	}
	switch due := p.clock.Due(r.StalledSince, *fleet.Update.Deadline); {
	case next != r.RolloutProgress:
		p.move(wire.Move{Headway: &next})
	case fleet.RollbackDue() == 0:
	case due > p.clock.Now:
		p.Wake(due)
	default:
		p.Plan = wire.Plan{} // the rollback changes all that was planned
		p.move(wire.Move{Abandon: true})
	}
}

// isStalled reports whether the rollout waits for the new revision. It is not to blame
// for a silent node, nor for room that old containers have yet to give up.
func (p *planning) isStalled() bool {
	if slices.ContainsFunc(p.current, func(c *structs.Container) bool { return c.SilentSince == 0 && !p.isAvailable(c) }) {
		return true
	}
	roomIsComing := p.settled.claimed.Len()+p.settled.abandoned.Len() > 0 || slices.ContainsFunc(p.live, func(c *structs.Container) bool { return !c.Active() || c.Claim != nil || c.SilentSince != 0 })
	return p.missing > 0 && (p.fleet.LastFailed != "" || !roomIsComing)
}

// Pin is where the data of an index is.
type Pin struct {
	Node, Path string
	// Trouble says why the node cannot take the current revision, whatever else ends there.
	Trouble structs.Refusal
	// InVolumes is set if the data is there, and not in a mount. Trouble then reads after "which".
	InVolumes bool
	// Away is set if the data is in volumes, and their node is silent or no longer in the cluster.
	Away bool
	// FallbackTrouble is Trouble for the fallback revision, if the data is in volumes.
	FallbackTrouble structs.Refusal
}

func (p *planning) recreates() bool { return p.fleet.Update.Strategy == structs.Recreate }

// takesTurns reports whether an index starts only once its last container has ended.
func (p *planning) takesTurns() bool { return !p.fleet.EveryNode && (p.recreates() || p.Pins != nil) }

// mustStay reports whether no successor could start if the container were told to stop.
func (p *planning) mustStay(c *structs.Container) bool {
	return p.Pins[c.Index].Trouble != structs.Fits || p.recreates() && c.SilentSince != 0
}

// firstIndexes returns n indexes that are not taken: those that have data in mounts, and then the lowest others.
func (p *planning) firstIndexes(n int, taken map[int]bool) (first []int) {
	for _, index := range slices.Sorted(maps.Keys(p.Pins)) {
		if !taken[index] && len(first) < n && !p.HasVolumes {
			first = append(first, index)
		}
	}
	for index := p.settled.nextFree(0); len(first) < n; index = p.settled.nextFree(index + 1) {
		if _, pinned := p.Pins[index]; (!pinned || p.HasVolumes) && !taken[index] {
			first = append(first, index)
		}
	}
	return first
}

// dropSurplusIndexes shrinks a fleet whose indexes have data by its last ones, however they are doing,
// so that a count always means the same data.
func (p *planning) dropSurplusIndexes(active containers) containers {
	if p.count >= len(p.Pins) && !p.HasVolumes || p.fleet.Buffer != nil {
		return active
	}
	wanted := p.firstIndexes(p.count, nil) // all pinned or all the lowest, and so in order
	kept, surplus := split(active, func(c *structs.Container) bool {
		_, found := slices.BinarySearch(wanted, c.Index)
		return found
	})
	for _, c := range surplus {
		p.removeSurplus(c)
	}
	return kept
}

// withhold takes out of an ask the indexes that must wait their turn, or for their node.
func (p *planning) withhold(ask structs.Ask) structs.Ask {
	if !p.takesTurns() {
		return ask
	}
	last := map[int]*structs.Container{}
	for _, c := range p.live {
		if p.recreates() || c.VolumeDir != "" || len(c.Writes) > 0 && c.SilentSince == 0 {
			last[c.Index] = c
		}
	}
	var due []int
	for _, index := range ask.Indexes {
		switch c := last[index]; {
		case ask.Revision == 0 && p.Pins[index].Trouble != structs.Fits:
			p.Waiting = p.describePin(index)
		case ask.Revision != 0 && p.Pins[index].FallbackTrouble != structs.Fits:
			p.Waiting = DescribeVolumes(index, p.Pins[index].Node, string(p.Pins[index].FallbackTrouble))
		case c != nil && c.SilentSince != 0:
			p.Waiting = fmt.Sprintf("index %d starts once its last container has ended; %s", index, describeSilent(c))
		case c != nil:
			p.Waiting = fmt.Sprintf("index %d starts once %s has ended", index, c.ID)
		default:
			due = append(due, index)
		}
	}
	if waiting := len(ask.Indexes) - len(due); waiting > 0 {
		p.Withheld, ask.Count, ask.Indexes = p.Withheld+ask.Count-len(due), len(due), due
	}
	return ask
}

// explainStaying says why a container is not replaced, as it would be in another fleet.
func (p *planning) explainStaying() {
	for _, c := range p.live {
		switch {
		case !c.Active() || !p.mustStay(c) || c.SilentSince == 0 && !p.isOutdated(c) && !p.IsDraining(c.Node):
		case p.Pins[c.Index].Trouble != structs.Fits:
			p.Waiting = p.describePin(c.Index)
			return
		case p.Waiting == "" && !p.fleet.EveryNode:
			p.Waiting = "its strategy is recreate, so no container starts until the one before has ended; " + describeSilent(c)
		}
	}
}

func (p *planning) describePin(index int) string {
	pin := p.Pins[index]
	if pin.InVolumes {
		return DescribeVolumes(index, pin.Node, string(pin.Trouble))
	}
	return fmt.Sprintf(`index %d has its data in %s on node %s, which is %s, so it starts nowhere else; `+
		`wait for that node, or copy the data and name another in a constraint "node"`, index, pin.Path, pin.Node, pin.Trouble)
}

// DescribeVolumes says why an index does not start. The trouble is its node's, and reads after "which".
func DescribeVolumes(index int, node, trouble string) string {
	return fmt.Sprintf("index %d has its volumes on node %s, which %s", index, node, trouble)
}

func describeSilent(c *structs.Container) string {
	return fmt.Sprintf("%s may be running on node %s, which is silent, and `muster force-leave %[2]s` gives up on it", c.ID, c.Node)
}

package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// allowance returns how many unclaimed containers may be of the current revision, given how many are.
func (p *planning) allowance(current int) int {
	switch {
	case !p.fleet.HeldBack():
		return p.want
	case p.fleet.Rollout.Paused:
		return current + p.vacating
	}
	claimedCanaries := len(p.claimed) - countIf(p.claimed, p.isOutdated)
	return max(p.fleet.Update.Canaries.Ceil(p.count)-claimedCanaries, 0)
}

// isAvailable reports whether a container is of the current revision, and can stand in for another.
// One with no check is ready as soon as it runs, so only its uptime tells it from one that crashes.
func (p *planning) isAvailable(c *structs.Container) bool {
	if !c.Ready() || p.isOutdated(c) {
		return false
	}
	provenAt := c.RunningSince.Add(*p.fleet.Update.MinUptime)
	if p.clock.Now < provenAt && (p.fleet.Rollout != nil || len(p.stale) > 0) {
		p.Wake(provenAt)
	}
	return p.clock.Now >= provenAt
}

// isProven reports whether the current revision fills the places that are open to it. A
// buffer that is claimed from all the time is never full, so there one container will do.
func (p *planning) isProven() bool {
	available := countIf(p.current, p.isAvailable)
	return available+p.vacating >= p.want-len(p.spared)-p.lapsed || p.fleet.Buffer != nil && available+countIf(p.claimed, p.isAvailable) > 0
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
		return p.isOutdated(c) && (p.fleet.Rollout != nil || c.Revision == 0 || c.Active())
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
	if r == nil {
		return
	}
	arrived := len(p.stale)+p.vacating+len(p.Removals) == 0 && p.isProven()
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
	roomIsComing := slices.ContainsFunc(p.live, func(c *structs.Container) bool { return !c.Active() || c.Claim != nil || c.SilentSince != 0 })
	return p.missing > 0 && (p.fleet.LastFailed != "" || !roomIsComing)
}

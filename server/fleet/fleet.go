// Package fleet is the built-in master that keeps a number of containers running.
// It is a pure function of the state, and muster's own.
package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Plan brings a fleet to its count on its current revision. While there are older
// containers it runs up to a quarter more than the count, rounded up, and lets up
// to a quarter be unready, rounded down. A fleet on every node has nowhere to put
// more, so it replaces a quarter at a time, rounded up.
func Plan(fleet *structs.Application, live []*structs.Container, now structs.Time) structs.Plan {
	var (
		plan              structs.Plan
		current, outdated []*structs.Container
	)
	active := plan.Weed(fleet, live, now)
	if fleet.Stopped {
		return plan
	}
	for _, c := range active {
		if c.Revision == fleet.Revision {
			current = append(current, c)
		} else {
			outdated = append(outdated, c)
		}
	}
	surge, unready := (fleet.Count+3)/4, fleet.Count/4
	if fleet.EveryNode {
		// The count leaves silent nodes out, and the state machine drains the nodes that stop suiting.
		surge, unready = 0, surge
		current, outdated = slices.DeleteFunc(current, isSilent), slices.DeleteFunc(outdated, isSilent)
	} else {
		current = shrink(&plan, fleet, current)
	}
	outdated = retire(&plan, fleet, current, outdated, unready)

	wanted := min(fleet.Count, fleet.Count+surge-len(outdated)) - len(current)
	switch retryAt := fleet.Crashes.RetryAt(); {
	case fleet.EveryNode && fleet.Count == 0:
		plan.Waiting = "no node meets its constraints, so change them or add a node that does"
	case wanted <= 0:
	case now < retryAt:
		plan.Wake(retryAt)
		plan.Withheld = wanted
		plan.Waiting = fmt.Sprintf("backing off for %s after %d crashes in a row; the last was %s",
			retryAt.Sub(fleet.Crashes.Last), fleet.Crashes.InARow, fleet.LastFailure)
	default:
		plan.Ask = structs.Ask{Count: wanted, Indexes: freeIndexes(current, min(wanted, structs.MaxRoundItems))}
	}
	return plan
}

func isSilent(c *structs.Container) bool { return c.SilentSince != 0 }

// shrink removes the containers that exceed the count, and returns the rest.
func shrink(plan *structs.Plan, fleet *structs.Application, current []*structs.Container) []*structs.Container {
	surplus := len(current) - fleet.Count
	if surplus <= 0 {
		return current
	}
	slices.SortFunc(current, leastMissed)
	for _, c := range current[:surplus] {
		plan.Remove(fleet, c, fmt.Sprintf("its fleet was scaled to %d", fleet.Count))
	}
	return current[surplus:]
}

// retire removes the outdated containers that can be spared, and returns the rest.
func retire(plan *structs.Plan, fleet *structs.Application, current, outdated []*structs.Container, unready int) (kept []*structs.Container) {
	spare := countReady(current) + countReady(outdated) - (fleet.Count - unready)
	slices.SortFunc(outdated, leastMissed)
	for _, c := range outdated {
		if c.Ready() {
			if spare--; spare < 0 {
				kept = append(kept, c)
				continue
			}
		}
		plan.Remove(fleet, c, fmt.Sprintf("revision %d replaces it", fleet.Revision))
	}
	return kept
}

// leastMissed orders containers for removal: unready, then unheld, then by falling index.
func leastMissed(a, b *structs.Container) int {
	return cmp.Or(falseFirst(a.Ready(), b.Ready()), falseFirst(a.Held(), b.Held()), cmp.Compare(b.Index, a.Index), cmp.Compare(a.ID, b.ID))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

func countReady(containers []*structs.Container) (n int) {
	for _, c := range containers {
		if c.Ready() {
			n++
		}
	}
	return n
}

// freeIndexes returns the lowest n indexes that no container has.
func freeIndexes(containers []*structs.Container, n int) []int {
	taken := make(map[int]bool, len(containers))
	for _, c := range containers {
		taken[c.Index] = true
	}
	var free []int
	for index := 0; len(free) < n; index++ {
		if !taken[index] {
			free = append(free, index)
		}
	}
	return free
}

package fleet

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Pin is where the data of an index is.
type Pin struct {
	Node, Path string
	// Trouble says why the node cannot take the current revision, whatever else ends there.
	Trouble structs.Refusal
}

func (p *planning) recreates() bool { return p.fleet.Update.Strategy == structs.Recreate }

// takesTurns reports whether an index starts only once its last container has ended.
func (p *planning) takesTurns() bool { return !p.fleet.EveryNode && (p.recreates() || p.Pins != nil) }

// mustStay reports whether no successor could start if the container were told to stop.
func (p *planning) mustStay(c *structs.Container) bool {
	return p.Pins[c.Index].Trouble != structs.Fits || p.recreates() && c.SilentSince != 0
}

// firstIndexes returns n indexes that are not taken: those that have data, and then the lowest others.
func (p *planning) firstIndexes(n int, taken map[int]bool) (first []int) {
	for _, index := range slices.Sorted(maps.Keys(p.Pins)) {
		if !taken[index] && len(first) < n {
			first = append(first, index)
		}
	}
	for index := 0; len(first) < n; index++ {
		if _, pinned := p.Pins[index]; !pinned && !taken[index] {
			first = append(first, index)
		}
	}
	return first
}

// dropSurplusIndexes shrinks a fleet whose indexes have data by its last ones, however they are doing,
// so that a count always means the same data.
func (p *planning) dropSurplusIndexes(active containers) containers {
	if p.count >= len(p.Pins) || p.fleet.Buffer != nil {
		return active
	}
	wanted := p.firstIndexes(p.count, nil) // all pinned, and so in order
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
		if p.recreates() || len(c.Writes) > 0 && c.SilentSince == 0 {
			last[c.Index] = c
		}
	}
	var due []int
	for _, index := range ask.Indexes {
		switch c := last[index]; {
		case p.Pins[index].Trouble != structs.Fits && ask.Revision == 0:
			p.Waiting = p.describePin(index)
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
	return fmt.Sprintf(`index %d has its data in %s on node %s, which is %s, so it starts nowhere else; `+
		`wait for that node, or copy the data and name another in a constraint "node"`, index, pin.Path, pin.Node, pin.Trouble)
}

func describeSilent(c *structs.Container) string {
	return fmt.Sprintf("%s may be running on node %s, which is silent, and `muster force-leave %[2]s` gives up on it", c.ID, c.Node)
}

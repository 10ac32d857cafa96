package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// replaceInPlace gives the place of a container that has just ended to one of the current
// revision. As both happen in one command, nothing else can take the room or the ports.
func replaceInPlace(tx *tx, old *structs.Container) {
	fleet := tx.Application(old.Application)
	if fleet == nil || old.Drain == nil || !fleet.ReplacesInPlace(old) {
		return
	}
	if tx.countsOf(fleet.Name).Active() >= fleet.Count || tx.hasItsCanaries(fleet) {
		return
	}
	name, _, _ := strings.Cut(old.ID, ".")
	p := wire.Placement{
		Container: fmt.Sprintf("%s.%d", name, fleet.Revision), Application: fleet.Name, Generation: fleet.Generation, Index: old.Index, Node: old.Node,
	}
	if place(tx, p) {
		inheritPorts(tx, containers.edit(tx, p.Container), old.Lease)
		return
	}
	fleet = new(*fleet)
	note(tx, fleet, "%s cannot be replaced in place, since node %s or its queue does not take revision %d", old.ID, old.Node, fleet.Revision)
	applications.put(tx, fleet)
}

// hasItsCanaries can be true with a successor still due, if that one's node was silent for a while.
func (s *State) hasItsCanaries(fleet *structs.Application) bool {
	if fleet.Fallback() == 0 || fleet.Rollout.Promoted || fleet.Update.Canaries == "" {
		return false
	}
	return s.countsAt(fleet.Name, fleet.Revision).Active() >= fleet.Update.Canaries.Ceil(fleet.Count)
}

// inheritPorts gives a new container the numbers that its ports had in an old lease.
func inheritPorts(tx *tx, c *structs.Container, old structs.Lease) {
	need := tx.Need(tx.Application(c.Application), c.Revision)
	need.Ports = slices.Clone(need.Ports)
	release(tx, c)
	worker := workers.edit(tx, structs.Fold(c.Node))
	for i, port := range need.Ports {
		number := old.Port(port.Name)
		if port.Static != 0 || slices.ContainsFunc(need.Ports, func(p structs.Port) bool { return p.Static == number }) {
			continue
		}
		if need.Ports[i].Static = number; worker.Refuses(need) != structs.Fits {
			need.Ports[i].Static = 0
		}
	}
	c.Lease = worker.Grant(need)
	workers.put(tx, worker)
	putContainer(tx, c)
}

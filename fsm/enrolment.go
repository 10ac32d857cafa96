package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllEnrolments covers every enrolment.
var AllEnrolments = Topic{kindList, "enrolments"}

var enrolments = newTable("enrolments", func(e *structs.Enrolment) string { return structs.Fold(e.Member.Name) },
	func(tx *tx, _ *structs.Enrolment) { tx.touch(AllEnrolments) })

// Enrolment returns the record of a node's name, or nil.
func (s *State) Enrolment(node string) *structs.Enrolment {
	return enrolments.get(s, structs.Fold(node))
}

// Enrol binds a name to a key, or updates what the bound node says of itself.
var Enrol = newCommand(30, "enrol a node", 1, func(tx *tx, in *structs.Enrolment) (structs.None, error) {
	if err := tx.MayEnrol(in); err != nil {
		return structs.None{}, err
	}
	e := &structs.Enrolment{Member: in.Member, Key: in.Key}
	if before := tx.Enrolment(in.Member.Name); before != nil {
		e.Barred = before.Barred
	}
	enrolments.put(tx, e)
	return structs.None{}, nil
})

// MayEnrol says why Enrol would refuse. A server may replace a server, as after
// the loss of a disk, since the server key gives every right anyway.
func (s *State) MayEnrol(in *structs.Enrolment) error {
	name, isServer := in.Member.Name, in.Member.Server != nil
	before, member := s.Enrolment(name), s.Member(name)
	var taken bool
	switch {
	case before.Bars(in.Key):
		return structs.Errorf(structs.Denied, "node %q was removed from the cluster; to bring its machine back, "+
			"empty its data directory, and either give it another -node or run `muster remove -free-name %s`", name, name)
	case before == nil:
		taken = !isServer && member != nil && member.Server != nil
	case !before.Removed() && !before.Binds(in.Key):
		taken = !isServer || before.Member.Server == nil
	}
	if taken {
		return structs.Errorf(structs.Conflict, "the node name %q belongs to another machine's key; "+
			"give this one another -node, or run `muster remove -free-name %s` if that machine is gone", name, name)
	}
	if owner := s.NodeByID(in.Member.ID); owner != nil && structs.Fold(owner.Node) != structs.Fold(name) && s.Member(owner.Node) != nil {
		return structs.Errorf(structs.Conflict, "node %q has the ID of node %q; empty its data directory", name, owner.Node)
	}
	return nil
}

// Depart notes that a node is leaving. Its name stays its own.
var Depart = newCommand(31, "note a departure", 1, func(tx *tx, node *structs.Named) (structs.None, error) {
	if e := enrolments.edit(tx, structs.Fold(node.Name)); e != nil && !e.Removed() {
		e.Leaving = true
		enrolments.put(tx, e)
	}
	return structs.None{}, nil
})

// RemoveNode bars a node's key, and gives up on the node and its containers.
var RemoveNode = newCommand(32, "remove a node", 1, func(tx *tx, in *wire.NodeRemoval) (structs.None, error) {
	before := tx.Enrolment(in.Node)
	if before == nil && tx.Member(in.Node) == nil {
		return structs.None{}, structs.Errorf(structs.NotFound, "no node %q has enrolled; `muster members` lists the nodes", in.Node)
	}
	e := &structs.Enrolment{Member: structs.Member{Name: in.Node}, Closed: !in.FreeName}
	if before != nil {
		if e.Barred = before.Barred; !before.Removed() {
			e.Barred = append(slices.Clone(before.Barred), before.Key)
		}
	}
	enrolments.put(tx, e)
	removeMember(tx, in.Node)
	return structs.None{}, nil
})

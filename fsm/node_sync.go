package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// SyncNode applies an agent's anti-entropy. It never makes a node: that is for the
// leader, so that a late write cannot bring back one that has left.
var SyncNode = newCommand(80, "sync a node", 1, func(tx *tx, in *wire.NodeSync) (structs.None, error) {
	node, member := nodes.edit(tx, structs.Fold(in.Node.Node)), tx.Member(in.Node.Node)
	if node == nil || member == nil || member.ID != in.Node.ID {
		return structs.None{}, structs.Errorf(structs.Conflict, "the catalog does not list the agent %q with ID %s", in.Node.Node, in.Node.ID)
	}
	node.Meta, node.TaggedAddresses = in.Node.Meta, in.Node.TaggedAddresses
	nodes.put(tx, node)
	for _, service := range in.Services {
		syncService(tx, node.Node, service)
	}
	for _, check := range in.Checks {
		syncCheck(tx, node.Node, check)
	}
	for _, id := range in.DropServices {
		if service := tx.Service(node.Node, id); service.AgentMayWrite() {
			removeService(tx, service)
		}
	}
	for _, id := range in.DropChecks {
		if check := tx.Check(node.Node, id); check.AgentMayWrite() {
			removeCheck(tx, check)
		}
	}
	return structs.None{}, nil
})

func syncService(tx *tx, node string, service *structs.NodeService) {
	service.Node, service.Owner = node, structs.OwnedByAgent
	listed := tx.Service(node, service.ID)
	if listed != nil && service.EnableTagOverride && listed.ModifyIndex != service.ModifyIndex {
		service.Tags = listed.Tags
	}
	if listed.AgentMayWrite() && service.AgentMayWrite() {
		putService(tx, service)
	}
}

func syncCheck(tx *tx, node string, check *structs.HealthCheck) {
	check.Node, check.Owner = node, structs.OwnedByAgent
	service := tx.Service(node, check.ServiceID)
	orphan := check.ServiceID != "" && service == nil
	if !orphan && service.AgentMayWrite() && check.AgentMayWrite() && tx.Check(node, check.CheckID).AgentMayWrite() {
		putCheck(tx, check, service)
	}
}

// AgentEntries returns a node with those of its services and checks that are for its agent to keep.
func (s *State) AgentEntries(node *structs.Named) view.NodeServices {
	entries := s.NodeServices(node)
	entries.Services = slices.DeleteFunc(entries.Services, func(s *structs.NodeService) bool { return !s.AgentMayWrite() })
	entries.Checks = slices.DeleteFunc(entries.Checks, func(c *structs.HealthCheck) bool { return !c.AgentMayWrite() })
	return entries
}

package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Register writes a node, and with it a service and checks.
var Register = newCommand(3, "register in the catalog", 1, func(tx *tx, r *wire.Registration) (structs.None, error) {
	return structs.None{}, register(tx, r)
})

// Deregister removes a service, a check or a node. Removing what is absent succeeds.
var Deregister = newCommand(4, "deregister from the catalog", 1, func(tx *tx, d *wire.Deregistration) (structs.None, error) {
	return structs.None{}, deregister(tx, d)
})

func register(tx *tx, r *wire.Registration) error {
	if !r.SkipNodeUpdate || tx.Node(r.Node.Node) == nil {
		if err := registerNode(tx, &r.Node); err != nil {
			return err
		}
	}
	node := tx.Node(r.Node.Node).Node
	if service := r.Service; service != nil {
		if err := tx.serviceIsFree(node, service.ID); err != nil {
			return err
		}
		service.Node = node
		if before := tx.Service(node, service.ID); before != nil && before.Service == service.Service {
			services.put(tx, service) // as in Consul, its checks show the old tags until they are next written
		} else {
			putService(tx, service)
		}
	}
	for _, check := range r.Checks {
		check.Node = node
		if err := registerCheck(tx, check); err != nil {
			return err
		}
	}
	return nil
}

func registerNode(tx *tx, node *structs.Node) error {
	current := tx.Node(node.Node)
	switch {
	case current != nil && node.ID == "":
		if tx.Member(node.Node) != nil { // the leader would only put an agent's ID back
			node.ID = current.ID
		}
	case current != nil && structs.Fold(current.ID) == structs.Fold(node.ID):
	case current != nil && current.ID != "" && tx.isAlive(current.Node):
		return structs.Errorf(structs.Conflict,
			"node name %q belongs to the live node with ID %s, not to %s; pick another name, or leave the ID out",
			node.Node, current.ID, node.ID)
	case node.ID != "":
		if renamed := tx.NodeByID(node.ID); renamed != nil {
			if removeNode(tx, renamed.Node); tx.Node(renamed.Node) != nil {
				return structs.Errorf(structs.Conflict,
					"node ID %s belongs to %q, which runs containers and cannot be renamed", node.ID, renamed.Node)
			}
		}
	}
	nodes.put(tx, node)
	return nil
}

func (s *State) isAlive(node string) bool {
	check := checks.get(s, onNode(node, structs.SerfCheckID))
	return check != nil && check.Status != structs.Critical
}

func registerCheck(tx *tx, check *structs.HealthCheck) error {
	if err := tx.checkIsFree(check.Node, check.CheckID); err != nil {
		return err
	}
	var service *structs.NodeService
	if check.ServiceID != "" {
		if service = services.get(tx.State, onNode(check.Node, check.ServiceID)); service == nil {
			return structs.Errorf(structs.Invalid,
				"Missing service registration: check %q is for service ID %q, which node %q lacks; register the service first",
				check.CheckID, check.ServiceID, check.Node)
		}
		if err := tx.serviceIsFree(check.Node, service.ID); err != nil {
			return err
		}
	}
	putCheck(tx, check, service)
	return nil
}

func deregister(tx *tx, d *wire.Deregistration) error {
	switch {
	case d.ServiceID != "":
		if err := tx.serviceIsFree(d.Node, d.ServiceID); err != nil {
			return err
		}
		removeService(tx, services.get(tx.State, onNode(d.Node, d.ServiceID)))
	case d.CheckID != "":
		if err := tx.checkIsFree(d.Node, d.CheckID); err != nil {
			return err
		}
		removeCheck(tx, checks.get(tx.State, onNode(d.Node, d.CheckID)))
	default:
		removeNode(tx, d.Node)
	}
	return nil
}

func (s *State) serviceIsFree(node, id string) error {
	if service := services.get(s, onNode(node, id)); service != nil && service.Owner == structs.OwnedByContainer {
		return ownedByContainer("service", id, service.Service)
	}
	return nil
}

func (s *State) checkIsFree(node, id string) error {
	if check := checks.get(s, onNode(node, id)); check != nil && check.Owner == structs.OwnedByContainer {
		return ownedByContainer("check", id, check.ServiceName)
	}
	return nil
}

func ownedByContainer(what, id, fleet string) error {
	return structs.Errorf(structs.Conflict, "%s %q belongs to a container of fleet %q; apply, scale or stop the fleet instead", what, id, fleet)
}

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
	entries := s.NodeServices(&wire.NodeQuery{Name: node.Name})
	entries.Services = slices.DeleteFunc(entries.Services, func(s *structs.NodeService) bool { return !s.AgentMayWrite() })
	entries.Checks = slices.DeleteFunc(entries.Checks, func(c *structs.HealthCheck) bool { return !c.AgentMayWrite() })
	return entries
}

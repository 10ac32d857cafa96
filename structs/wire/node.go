package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// NodeSync is what an agent changes in the catalog to make its node's entries like
// its own. Whatever in it would touch a container's entry or the leader's is passed over.
type NodeSync struct {
	// Node gives the Meta and TaggedAddresses. Its name and ID say whose they are.
	Node structs.Node `codec:"node"`
	// Services each have the ModifyIndex at which the agent saw them. One with
	// EnableTagOverride that has changed since then keeps its tags.
	Services     []*structs.NodeService `codec:"services,omitempty"`
	Checks       []*structs.HealthCheck `codec:"checks,omitempty"`
	DropServices []string               `codec:"drop_services,omitempty"`
	DropChecks   []string               `codec:"drop_checks,omitempty"`
}

// Normalize fills in the defaults and checks the result.
func (s *NodeSync) Normalize() error {
	err := structs.ValidateName("node", s.Node.Node)
	for _, service := range s.Services {
		if service == nil {
			return structs.Errorf(structs.Invalid, "node %q sent a null service", s.Node.Node)
		}
		err = cmp.Or(err, service.Normalize())
	}
	for _, check := range s.Checks {
		if check == nil {
			return structs.Errorf(structs.Invalid, "node %q sent a null check", s.Node.Node)
		}
		err = cmp.Or(err, check.Normalize())
	}
	return err
}

// Draining begins a node's drain, changes its deadline, or cancels it.
type Draining struct {
	Node string `codec:"node"`
	// Deadline counts from now. Nil is none.
	Deadline *structs.Duration `codec:"deadline,omitempty"`
	Cancel   bool              `codec:"cancel,omitempty"`
}

// Normalize checks the request.
func (d *Draining) Normalize() error {
	if d.Deadline == nil {
		return nil
	}
	return structs.ValidateDuration(structs.FieldPath{"deadline"}, *d.Deadline, 0)
}

// NodeRemoval puts a node out of the cluster for good.
type NodeRemoval struct {
	Node string `codec:"node"`
	// FreeName lets a node with another key take the name.
	FreeName bool `codec:"free_name,omitempty"`
}

// Normalize checks the removal.
func (r *NodeRemoval) Normalize() error { return structs.ValidateName("node", r.Node) }

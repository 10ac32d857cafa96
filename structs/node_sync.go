package structs

import "cmp"

// NodeSync is what an agent changes in the catalog to make its node's entries like
// its own. Whatever in it would touch a container's entry or the leader's is passed over.
type NodeSync struct {
	// Node gives the Meta and TaggedAddresses. Its name and ID say whose they are.
	Node Node `codec:"node"`
	// Services each have the ModifyIndex at which the agent saw them. One with
	// EnableTagOverride that has changed since then keeps its tags.
	Services     []*NodeService `codec:"services,omitempty"`
	Checks       []*HealthCheck `codec:"checks,omitempty"`
	DropServices []string       `codec:"drop_services,omitempty"`
	DropChecks   []string       `codec:"drop_checks,omitempty"`
}

// Normalize fills in the defaults and checks the result.
func (s *NodeSync) Normalize() error {
	err := ValidateName("node", s.Node.Node)
	for _, service := range s.Services {
		if service == nil {
			return Errorf(Invalid, "node %q sent a null service", s.Node.Node)
		}
		err = cmp.Or(err, service.Normalize())
	}
	for _, check := range s.Checks {
		if check == nil {
			return Errorf(Invalid, "node %q sent a null check", s.Node.Node)
		}
		err = cmp.Or(err, check.Normalize())
	}
	return err
}

// AgentMayWrite reports whether anti-entropy may replace or remove the entry. Nil is free.
func (s *NodeService) AgentMayWrite() bool {
	return s == nil || s.ID != ServerService && s.Owner != OwnedByContainer
}

// AgentMayWrite reports whether anti-entropy may replace or remove the entry. Nil is free.
func (c *HealthCheck) AgentMayWrite() bool {
	return c == nil || c.CheckID != SerfCheckID && c.Owner != OwnedByContainer
}

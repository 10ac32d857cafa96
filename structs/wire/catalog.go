package wire

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// MaxChecksPerRegistration bounds the work of one registration.
const MaxChecksPerRegistration = 128

// Registration writes a node, and optionally a service and checks, all or nothing.
type Registration struct {
	Node structs.Node `codec:"node"`
	// SkipNodeUpdate leaves the node's record alone if there is one.
	SkipNodeUpdate bool                   `codec:"skip_node,omitempty"`
	Service        *structs.NodeService   `codec:"service,omitempty"`
	Checks         []*structs.HealthCheck `codec:"checks,omitempty"`
}

// Normalize fills in the defaults and checks the result.
func (r *Registration) Normalize() error {
	if err := r.Node.Normalize(); err != nil {
		return err
	}
	switch {
	case r.Node.Address == "" && !r.SkipNodeUpdate:
		return structs.Errorf(structs.Invalid, "Must provide address for node %q if SkipNodeUpdate is not set", r.Node.Node)
	case len(r.Checks) > MaxChecksPerRegistration:
		return structs.Errorf(structs.Invalid, "registration has %d checks; the limit is %d", len(r.Checks), MaxChecksPerRegistration)
	}
	if r.Service != nil {
		if err := cmp.Or(r.Service.Normalize(), validateOwner(r.Service.Owner)); err != nil {
			return err
		}
	}
	for _, check := range r.Checks {
		if check == nil {
			return structs.Errorf(structs.Invalid, "registration of node %q has a null check", r.Node.Node)
		}
		if check.Node != "" && structs.Fold(check.Node) != structs.Fold(r.Node.Node) {
			return structs.Errorf(structs.Invalid, "check %q is for node %q, but the registration is for %q", check.CheckID, check.Node, r.Node.Node)
		}
		if err := cmp.Or(check.Normalize(), validateOwner(check.Owner)); err != nil {
			return err
		}
	}
	return nil
}

func validateOwner(owner structs.Owner) error {
	if owner != structs.OwnedByCaller && owner != structs.OwnedByAgent {
		return structs.Errorf(structs.Invalid, "an entry owned by %q cannot be registered", owner)
	}
	return nil
}

// Deregistration removes a service, else a check, else the whole node.
type Deregistration struct {
	Node      string `codec:"node"`
	ServiceID string `codec:"service_id,omitempty"`
	CheckID   string `codec:"check_id,omitempty"`
}

// Normalize checks the request.
func (d *Deregistration) Normalize() error { return structs.ValidateName("node", d.Node) }

// NodeFilter selects the nodes that have all of the given metadata, and the ID if there is one.
type NodeFilter struct {
	NodeMeta map[string]string
	ID       string
	// Peer, if set, selects among that peer's exports. So it does in the queries below.
	Peer string `codec:"peer,omitempty" since:"2"`
}

// Matches reports whether the filter selects a node.
func (f *NodeFilter) Matches(n *structs.Node) bool {
	return n.HasMeta(f.NodeMeta) && (f.ID == "" || structs.Fold(f.ID) == structs.Fold(n.ID))
}

// ServiceQuery selects instances of one service.
type ServiceQuery struct {
	Service  string
	Tags     []string
	NodeMeta map[string]string
	// Passing drops instances with any check that is not passing.
	Passing bool
	// Connect selects the instances that take mesh traffic for the service: its proxies, and its native instances.
	Connect bool
	Peer    string `codec:"peer,omitempty" since:"2"`
}

// Normalize checks the query.
func (q *ServiceQuery) Normalize() error { return structs.ValidateName("service name", q.Service) }

// Matches reports whether the query selects an instance of its service.
func (q *ServiceQuery) Matches(c view.CheckServiceNode) bool {
	return c.Service.HasTags(q.Tags) && c.Node.HasMeta(q.NodeMeta) && (!q.Passing || c.Health() == structs.Passing)
}

// CheckQuery selects the checks of one service, or if that is "" of all services and nodes.
type CheckQuery struct {
	Service string
	// Status is "" for any.
	Status   structs.Health
	NodeMeta map[string]string
	Peer     string `codec:"peer,omitempty" since:"2"`
}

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
	// JobDeadline is the same for only the containers that are neither a fleet's nor held.
	JobDeadline *structs.Duration `codec:"job_deadline,omitempty" since:"2"`
}

// Normalize checks the request.
func (d *Draining) Normalize() error {
	none := new(structs.Duration)
	return cmp.Or(
		structs.ValidateDuration(structs.FieldPath{"deadline"}, *cmp.Or(d.Deadline, none), 0),
		structs.ValidateDuration(structs.FieldPath{"job-deadline"}, *cmp.Or(d.JobDeadline, none), 0),
	)
}

// Reload tells the audit trail that an agent has read its files again.
type Reload struct {
	Node string `codec:"node"`
	// BySignal is set if there was no caller, and Failed if the agent has kept its settings.
	BySignal bool `codec:"by_signal,omitempty"`
	Failed   bool `codec:"failed,omitempty"`
}

// Barring keeps all work from a node whose machine is about to be destroyed.
type Barring struct {
	Node string `codec:"node"`
	// Lift undoes that, and ends the node's drain.
	Lift bool `codec:"lift,omitempty"`
}

// Normalize checks the request.
func (b *Barring) Normalize() error { return structs.ValidateName("node", b.Node) }

// NodeRemoval puts a node out of the cluster for good.
type NodeRemoval struct {
	Node string `codec:"node"`
	// FreeName lets a node with another key take the name.
	FreeName bool `codec:"free_name,omitempty"`
}

// Normalize checks the removal.
func (r *NodeRemoval) Normalize() error {
	return structs.ValidateName("node", r.Node)
}

package fsm

import (
	"cmp"
	"fmt"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// access is what a transaction can do to one record of the catalog.
type access[T any, P record[T]] struct {
	what        string
	given       P
	get         func() P
	set, remove func() error
}

// run returns the record as it then is, unless the verb deletes.
func (a access[T, P]) run(verb wire.KVVerb) (*T, error) {
	var index uint64
	current := a.get()
	if current != nil {
		index = current.Indexes().ModifyIndex
	}
	switch wanted := a.given.Indexes().ModifyIndex; {
	case current == nil && (verb == wire.KVGet || verb == wire.KVDeleteCAS):
		return nil, structs.Errorf(structs.Conflict, "%s doesn't exist", a.what)
	case wanted != index && (verb == wire.KVCAS || verb == wire.KVDeleteCAS):
		return nil, staleIndex(a.what, wanted, index)
	case verb == wire.KVGet:
		return current, nil
	case verb == wire.KVDelete || verb == wire.KVDeleteCAS:
		return nil, a.remove()
	}
	err := a.set()
	return a.get(), err
}

func staleIndex(what string, wanted, index uint64) error {
	return structs.Errorf(structs.Conflict, "index is stale: %s is at %d, not %d; read it again", what, index, wanted)
}

func nodeAccess(tx *tx, n *structs.Node) access[structs.Node, *structs.Node] {
	return access[structs.Node, *structs.Node]{
		what: fmt.Sprintf("node %q", cmp.Or(n.Node, n.ID)), given: n,
		get: func() *structs.Node {
			if n.Node == "" {
				return tx.NodeByID(n.ID)
			}
			return tx.Node(n.Node)
		},
		set:    func() error { return registerNode(tx, n) },
		remove: func() error { return deregister(tx, &wire.Deregistration{Node: n.Node}) },
	}
}

func serviceAccess(tx *tx, s *structs.NodeService) access[structs.NodeService, *structs.NodeService] {
	return access[structs.NodeService, *structs.NodeService]{
		what: fmt.Sprintf("service %q on node %q", s.ID, s.Node), given: s,
		get:    func() *structs.NodeService { return tx.Service(s.Node, s.ID) },
		set:    func() error { return registerOn(tx, s.Node, wire.Registration{Service: s}) },
		remove: func() error { return deregister(tx, &wire.Deregistration{Node: s.Node, ServiceID: s.ID}) },
	}
}

func checkAccess(tx *tx, c *structs.HealthCheck) access[structs.HealthCheck, *structs.HealthCheck] {
	return access[structs.HealthCheck, *structs.HealthCheck]{
		what: fmt.Sprintf("check %q on node %q", c.CheckID, c.Node), given: c,
		get:    func() *structs.HealthCheck { return tx.Check(c.Node, c.CheckID) },
		set:    func() error { return registerOn(tx, c.Node, wire.Registration{Checks: []*structs.HealthCheck{c}}) },
		remove: func() error { return deregister(tx, &wire.Deregistration{Node: c.Node, CheckID: c.CheckID}) },
	}
}

// registerOn registers on a node that must exist.
func registerOn(tx *tx, node string, r wire.Registration) error {
	if tx.Node(node) == nil {
		return missingNode(node)
	}
	r.Node.Node, r.SkipNodeUpdate = node, true
	return register(tx, &r)
}

func missingNode(node string) error {
	return structs.Errorf(structs.Invalid, "Missing node registration: %q is not in the catalog; register it first", node)
}

package fsm

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var errRollBack = errors.New("an operation failed")

// ApplyTxn makes all of a transaction's operations or none. The outcome says which.
var ApplyTxn = newCommand(73, "apply a transaction", 1, func(tx *tx, txn *wire.Txn) (wire.TxnOutcome, error) {
	return runTxn(tx, txn), nil
})

// ReadTxn answers a transaction that does not write.
func (s *State) ReadTxn(txn *wire.Txn) wire.TxnOutcome {
	if txn.Writes() {
		return wire.TxnOutcome{Errors: []wire.TxnError{{What: "a transaction that writes was sent as a read"}}}
	}
	return runTxn(&tx{State: s}, txn)
}

// runTxn goes on after a failure, so that the caller learns of all of them.
func runTxn(tx *tx, txn *wire.Txn) (outcome wire.TxnOutcome) {
	err := tx.atomically(func() error {
		size := 0
		for i, op := range txn.Ops {
			results, err := runOp(tx, op)
			if outcome.Results = append(outcome.Results, results...); err != nil {
				outcome.Errors = append(outcome.Errors, wire.TxnError{OpIndex: i, What: err.Error()})
			}
			for _, result := range results {
				size += result.Size()
			}
			if size > wire.MaxTxnResultBytes {
				outcome.Errors = append(outcome.Errors, wire.TxnError{OpIndex: i, What: fmt.Sprintf(
					"the results so far take %d bytes, and the limit is %d; read less at once, or outside a transaction", size, wire.MaxTxnResultBytes)})
				break
			}
		}
		if len(outcome.Errors) > 0 {
			return errRollBack
		}
		return nil
	})
	if err != nil {
		outcome.Results = nil
	}
	return outcome
}

func runOp(tx *tx, op wire.TxnOp) (results []wire.TxnResult, err error) {
	var result wire.TxnResult
	switch {
	case op.KV != nil && op.KV.Verb == wire.KVGetTree:
		for entry := range kv.scan(tx.State, op.KV.Key) {
			results = append(results, wire.TxnResult{KV: entry})
		}
		return results, nil
	case op.KV != nil:
		if err = applyKeyOp(tx, op.KV); err == nil {
			result.KV = kv.get(tx.State, op.KV.Key)
		}
		if op.KV.Verb == wire.KVGetOrEmpty {
			result.KV = cmp.Or(result.KV, &structs.KVEntry{Key: op.KV.Key})
		} else if result.KV != nil && op.KV.Verb != wire.KVGet {
			result.KV = new(*result.KV)
			result.KV.Value = nil
		}
	case op.Node != nil:
		result.Node, err = nodeAccess(tx, &op.Node.Record).run(op.Node.Verb)
	case op.Service != nil:
		result.Service, err = serviceAccess(tx, &op.Service.Record).run(op.Service.Verb)
	case op.Check != nil:
		result.Check, err = checkAccess(tx, &op.Check.Record).run(op.Check.Verb)
	}
	if err != nil || result == (wire.TxnResult{}) {
		return nil, err
	}
	return []wire.TxnResult{result}, nil
}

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

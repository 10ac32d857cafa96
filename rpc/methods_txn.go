package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about transactions.
var (
	ApplyTxn = Write[wire.Txn, wire.TxnOutcome]{declare("Txn.Apply", mayTransact)}
	ReadTxn  = Read[wire.Txn, wire.TxnOutcome]{declare("Txn.Read", mayTransact), VisibleOutcome}
)

// mayTransact judges each operation as the call that does the same alone. What
// is only fetched is left to VisibleOutcome.
func mayTransact(c *Caller, txn *wire.Txn) error {
	for i, op := range txn.Ops {
		if err := mayOperate(c, op, txn.Ops[:i]); err != nil {
			return err
		}
	}
	return nil
}

func mayOperate(c *Caller, op wire.TxnOp, earlier []wire.TxnOp) error {
	switch verb := op.Verb(); {
	case op.KV != nil:
		return mayUseKeys(c, op.KV)
	case verb == wire.KVGet:
		return nil
	case op.Node != nil:
		return mayWriteNode(c, &wire.Registration{Node: op.Node.Record})
	case op.Service != nil:
		s := &op.Service.Record
		if !op.Service.Stores() {
			return mayDeregister(c, &wire.Deregistration{Node: s.Node, ServiceID: s.ID})
		}
		return cmp.Or(MayWriteService(c.Rights, s), MayWriteService(c.Rights, c.Records.Service(s.Node, s.ID)))
	}
	check := &op.Check.Record
	if !op.Check.Stores() {
		return mayDeregister(c, &wire.Deregistration{Node: check.Node, CheckID: check.CheckID})
	}
	r := &wire.Registration{Node: structs.Node{Node: check.Node}, Checks: []*structs.HealthCheck{check}}
	for _, before := range earlier {
		if s := before.Service; s != nil && s.Stores() && s.Record.ID == check.ServiceID && structs.Fold(s.Record.Node) == structs.Fold(check.Node) {
			r.Service = &s.Record
		}
	}
	return mayWriteEntries(c, r)
}

// VisibleOutcome is the ACL filter of a transaction, which a server must also apply to one that writes.
func VisibleOutcome(c *Caller, outcome wire.TxnOutcome) wire.TxnOutcome {
	outcome.Results = those(func(c *Caller, r wire.TxnResult) bool {
		switch {
		case r.KV != nil:
			return seesKey(c, r.KV)
		case r.Node != nil:
			return seesNode(c, r.Node)
		case r.Service != nil:
			return seesService(c, r.Service)
		case r.Check.ServiceID != "":
			return c.Allows(acl.Service, r.Check.ServiceName, acl.Read)
		}
		return seesCheck(c, r.Check)
	})(c, outcome.Results)
	return outcome
}

package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about the key-value store.
var (
	KVApply = Write[wire.KVOp, bool]{declare("KV.Apply", mayUseKeys).auditedOn(structs.AuditKeys, describeKeyOp)}
	KVRead  = Read[wire.KVQuery, []*structs.KVEntry]{declare("KV.Read", mayReadKeys), those(seesKey)}
)

func mayUseKeys(c *Caller, op *wire.KVOp) error {
	switch {
	case op.Verb == wire.KVDeleteTree:
		return c.NeedAll(acl.Key, op.Key, acl.Write)
	case op.Verb.Writes():
		return c.Need(acl.Key, op.Key, acl.Write)
	}
	return mayReadKeys(c, &wire.KVQuery{Key: op.Key, Prefix: op.Verb == wire.KVGetTree})
}

func mayReadKeys(c *Caller, q *wire.KVQuery) error {
	if q.Prefix {
		return c.NeedAny(acl.Key, acl.Read)
	}
	return c.Need(acl.Key, q.Key, acl.Read)
}

func seesKey(c *Caller, entry *structs.KVEntry) bool { return c.Allows(acl.Key, entry.Key, acl.Read) }

// The methods about sessions. Their rules go by the name of the session's node.
var (
	CreateSession = Write[structs.Session, wire.SessionID]{declare("Session.Create", mayCreateSession).
			auditedOn(structs.AuditSessions, func(s *structs.Session) action { return describeSession("session create", s.ID) })}
	DestroySession = Write[wire.SessionID, structs.None]{declare("Session.Destroy", mayWriteSession).
			auditedOn(structs.AuditSessions, func(s *wire.SessionID) action { return describeSession("session destroy", s.ID) })}
	RenewSession = LeaderCall[wire.SessionID, *structs.Session]{declare("Session.Renew", mayWriteSession)}
	SessionInfo  = Read[wire.SessionID, []*structs.Session]{declare("Session.Info", anybody[wire.SessionID]), those(seesSession)}
	Sessions     = Read[wire.SessionQuery, []*structs.Session]{declare("Session.List", anybody[wire.SessionQuery]), those(seesSession)}
)

func mayCreateSession(c *Caller, s *structs.Session) error {
	return c.Need(acl.Session, s.Node, acl.Write)
}

func mayWriteSession(c *Caller, id *wire.SessionID) error {
	if s := c.Records.Session(id.ID); s != nil {
		return mayCreateSession(c, s)
	}
	return c.NeedAny(acl.Session, acl.Write)
}

func seesSession(c *Caller, s *structs.Session) bool { return c.Allows(acl.Session, s.Node, acl.Read) }

// The methods about transactions.
var (
	ApplyTxn = Write[wire.Txn, wire.TxnOutcome]{declare("Txn.Apply", mayTransact).auditedOn(structs.AuditKeys, describeTxn)}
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

package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about the key-value store.
var (
	KVApply = Write[wire.KVOp, bool]{declare("KV.Apply", mayUseKeys)}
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
	CreateSession  = Write[structs.Session, wire.SessionID]{declare("Session.Create", mayCreateSession)}
	DestroySession = Write[wire.SessionID, structs.None]{declare("Session.Destroy", mayWriteSession)}
	RenewSession   = LeaderCall[wire.SessionID, *structs.Session]{declare("Session.Renew", mayWriteSession)}
	SessionInfo    = Read[wire.SessionID, []*structs.Session]{declare("Session.Info", anybody[wire.SessionID]), those(seesSession)}
	Sessions       = Read[wire.SessionQuery, []*structs.Session]{declare("Session.List", anybody[wire.SessionQuery]), those(seesSession)}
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

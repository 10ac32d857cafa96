package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// The methods about the key-value store.
var (
	KVApply = Write[structs.KVOp, bool]{declare("KV.Apply", mayUseKeys)}
	KVRead  = Read[structs.KVQuery, []*structs.KVEntry]{declare("KV.Read", mayReadKeys), those(seesKey)}
)

func mayUseKeys(c *Caller, op *structs.KVOp) error {
	switch {
	case op.Verb == structs.KVDeleteTree:
		return c.NeedAll(acl.Key, op.Key, acl.Write)
	case op.Verb.Writes():
		return c.Need(acl.Key, op.Key, acl.Write)
	}
	return mayReadKeys(c, &structs.KVQuery{Key: op.Key, Prefix: op.Verb == structs.KVGetTree})
}

func mayReadKeys(c *Caller, q *structs.KVQuery) error {
	if q.Prefix {
		return c.NeedAny(acl.Key, acl.Read)
	}
	return c.Need(acl.Key, q.Key, acl.Read)
}

func seesKey(c *Caller, entry *structs.KVEntry) bool { return c.Allows(acl.Key, entry.Key, acl.Read) }

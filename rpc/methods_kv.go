package rpc

import "github.com/muster-cluster/muster/structs"

// The methods about the key-value store.
var (
	KVApply = Write[structs.KVOp, bool]{declare("KV.Apply")}
	KVRead  = Read[structs.KVQuery, []*structs.KVEntry]{declare("KV.Read")}
)

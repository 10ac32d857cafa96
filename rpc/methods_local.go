package rpc

import "github.com/muster-cluster/muster/structs"

// The methods of an agent's anti-entropy.
var (
	AgentEntries = Read[structs.Named, structs.NodeServices]{declare("Node.Entries", nodeItself(nameOf)), whole[structs.NodeServices]}
	SyncNode     = Write[structs.NodeSync, structs.None]{
		declare("Node.Sync", nodeItself(func(s *structs.NodeSync) string { return s.Node.Node })),
	}
)

package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods of an agent's anti-entropy.
var (
	AgentEntries = Read[structs.Named, view.NodeServices]{declare("Node.Entries", nodeItself(nameOf)), whole[view.NodeServices]}
	SyncNode     = Write[wire.NodeSync, structs.None]{
		declare("Node.Sync", nodeItself(func(s *wire.NodeSync) string { return s.Node.Node })),
	}
)

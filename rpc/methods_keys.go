package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods that bind nodes to their keys.
var (
	// Enrol sends an HTTPS certificate at once, and another whenever that is due. A server gets empty ones.
	// It needs no right beyond the key file, which the caller proved when it connected.
	Enrol      = Stream[structs.Member, []byte]{declare("Keys.Enrol", anybody[structs.Member])}
	Depart     = LeaderCall[structs.Named, structs.None]{declare("Keys.Depart", nodeItself(nameOf))}
	RemoveNode = LeaderCall[wire.NodeRemoval, structs.None]{
		declare("Keys.RemoveNode", needs[wire.NodeRemoval](acl.Operator, acl.Write)),
	}
)

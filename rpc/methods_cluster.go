package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about the cluster itself.
var (
	ServerStatus = ServerCall[structs.None, wire.ServerStatus]{declare("Status.Server", insiders[structs.None])}
	AppliedIndex = LeaderCall[structs.None, uint64]{declare("Status.AppliedIndex", servers[structs.None])}
	ForgetMember = LeaderCall[structs.Named, structs.None]{
		declare("Cluster.ForgetMember", needs[structs.Named](acl.Operator, acl.Write)),
	}
)

package rpc

import "github.com/muster-cluster/muster/structs"

// The methods about the cluster itself.
var (
	ServerStatus = ServerCall[structs.None, structs.ServerStatus]{declare("Status.Server")}
	AppliedIndex = LeaderCall[structs.None, uint64]{declare("Status.AppliedIndex")}
	ForgetMember = LeaderCall[structs.Named, structs.None]{declare("Cluster.ForgetMember")}
)

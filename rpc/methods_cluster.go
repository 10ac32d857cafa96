package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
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

// The methods of a cluster's operators. A server is named by its name, ID or address.
var (
	// RaftPeers is a server's own view, without health, so it works with no leader.
	RaftPeers      = ServerCall[structs.None, view.ClusterHealth]{declare("Operator.Peers", needs[structs.None](acl.Operator, acl.Read))}
	ClusterHealth  = LeaderCall[structs.None, view.ClusterHealth]{declare("Operator.Health", needs[structs.None](acl.Operator, acl.Read))}
	RemovePeer     = LeaderCall[structs.Named, structs.None]{declare("Operator.RemovePeer", needs[structs.Named](acl.Operator, acl.Write))}
	TransferLeader = LeaderCall[structs.Named, structs.None]{declare("Operator.TransferLeader", needs[structs.Named](acl.Operator, acl.Write))}
	MayLeave       = LeaderCall[structs.Named, structs.None]{declare("Operator.MayLeave", servers[structs.Named])}

	// A backup holds every token, so it takes the right that gives all others.
	SaveBackup    = Stream[structs.None, wire.BackupPiece]{declare("Operator.SaveBackup", managesRights[structs.None](acl.Write))}
	UploadBackup  = Write[wire.BackupPiece, structs.None]{declare("Operator.UploadBackup", managesRights[wire.BackupPiece](acl.Write))}
	RestoreBackup = Write[wire.Restoring, wire.Restored]{declare("Operator.RestoreBackup", managesRights[wire.Restoring](acl.Write))}
)

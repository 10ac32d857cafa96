package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods by which clients run applications that bring their own masters.
var (
	NewApplication = Write[structs.None, wire.NewApplication]{declare("Outside.NewApplication", submitsWork)}
	SubmitExternal = Write[wire.ExternalSpec, structs.None]{declare("Outside.Submit", maySubmitExternal)}
	KillExternal   = Write[wire.Killing, structs.None]{declare("Outside.Kill", mayKill)}
	// ApplicationReport is nil for an unknown ID.
	ApplicationReport  = Read[structs.ApplicationID, *view.ApplicationReport]{declare("Outside.Report", viewsExternal), hideDetails}
	ApplicationReports = Read[structs.None, []view.ApplicationReport]{declare("Outside.Reports", viewsWork[structs.None]), siftReports}
	NodeReports        = Read[structs.None, []view.NodeReport]{declare("Outside.Nodes", viewsWork[structs.None]), those(seesNodeReport)}
	QueueRights        = LeaderCall[structs.None, []view.QueueRights]{declare("Outside.QueueRights", viewsWork[structs.None])}
	// SigningKey is for a server's own front ends, to make and check tokens with.
	SigningKey = LeaderCall[structs.None, structs.SigningKey]{declare("Outside.SigningKey", servers[structs.None])}
)

// The methods of a master, whose credential is its attempt's secret on any cluster. Once
// the attempt is over, they fail with structs.NotFound.
var (
	RegisterMaster = Write[wire.Registering, wire.Welcome]{declare("Master.Register", masters[wire.Registering])}
	// Allocate needs WithTimeout for its Wait.
	Allocate        = LeaderCall[wire.Allocating, wire.Allotment]{declare("Master.Allocate", masters[wire.Allocating])}
	FinishMaster    = Write[wire.Finishing, structs.None]{declare("Master.Finish", masters[wire.Finishing])}
	StartContainer  = Write[wire.Starting, structs.None]{declare("Master.StartContainer", masters[wire.Starting])}
	StopContainer   = Write[structs.ContainerID, structs.None]{declare("Master.StopContainer", masters[structs.ContainerID])}
	ContainerStatus = LeaderCall[structs.ContainerID, view.GrantReport]{declare("Master.ContainerStatus", masters[structs.ContainerID])}
)

// The methods about delegation tokens. RenewDelegation returns the new expiry.
var (
	Delegate         = Write[wire.Delegating, *structs.Token]{declare("Delegation.Get", mayDelegate)}
	RenewDelegation  = Write[wire.Delegated, structs.Time]{declare("Delegation.Renew", isUser[wire.Delegated])}
	CancelDelegation = Write[wire.Delegated, structs.None]{declare("Delegation.Cancel", isUser[wire.Delegated])}
)

// The methods that Hadoop's protocols need beyond those of any external application.
var (
	Sizes = LeaderCall[structs.None, structs.Sizes]{declare("Outside.Sizes", sizesWork)}
	// AttemptSecret lets a node check the login of a master that has a container on it, and make that master's calls.
	AttemptSecret = LeaderCall[wire.Visit, string]{
		declare("Node.AttemptSecret", nodeItself(func(v *wire.Visit) string { return v.Node })),
	}
)

func sizesWork(c *Caller, q *structs.None) error {
	if _, isMaster := c.Attempt(); isMaster {
		return nil
	}
	return viewsWork(c, q)
}

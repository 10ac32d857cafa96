package rpc

import "github.com/muster-cluster/muster/structs"

// The methods by which clients run applications that bring their own masters.
var (
	NewApplication = Write[structs.None, structs.NewApplication]{declare("Outside.NewApplication", submitsWork)}
	SubmitOutside  = Write[structs.OutsideSpec, structs.None]{declare("Outside.Submit", maySubmitOutside)}
	KillOutside    = Write[structs.Killing, structs.None]{declare("Outside.Kill", mayKill)}
	// ApplicationReport is nil for an unknown ID.
	ApplicationReport  = Read[structs.ApplicationID, *structs.ApplicationReport]{declare("Outside.Report", viewsOutside), hideDetails}
	ApplicationReports = Read[structs.None, []structs.ApplicationReport]{declare("Outside.Reports", viewsWork[structs.None]), siftReports}
	NodeReports        = Read[structs.None, []structs.NodeReport]{declare("Outside.Nodes", viewsWork[structs.None]), those(seesNodeReport)}
	QueueRights        = LeaderCall[structs.None, []structs.QueueRights]{declare("Outside.QueueRights", viewsWork[structs.None])}
	// SigningKey is for a server's own front ends, to make and check tokens with.
	SigningKey = LeaderCall[structs.None, structs.SigningKey]{declare("Outside.SigningKey", servers[structs.None])}
)

// The methods of a master, whose credential is its attempt's secret on any cluster. Once
// the attempt is over, they fail with structs.NotFound.
var (
	RegisterMaster = Write[structs.Registering, structs.Welcome]{declare("Master.Register", masters[structs.Registering])}
	// Allocate needs WithPatience for its Wait.
	Allocate        = LeaderCall[structs.Allocating, structs.Allotment]{declare("Master.Allocate", masters[structs.Allocating])}
	FinishMaster    = Write[structs.Finishing, structs.None]{declare("Master.Finish", masters[structs.Finishing])}
	StartContainer  = Write[structs.Starting, structs.None]{declare("Master.StartContainer", masters[structs.Starting])}
	StopContainer   = Write[structs.ContainerID, structs.None]{declare("Master.StopContainer", masters[structs.ContainerID])}
	ContainerStatus = LeaderCall[structs.ContainerID, structs.GrantReport]{declare("Master.ContainerStatus", masters[structs.ContainerID])}
)

// The methods about delegation tokens. RenewDelegation returns the new expiry.
var (
	Delegate         = Write[structs.Delegating, *structs.Token]{declare("Delegation.Get", mayDelegate)}
	RenewDelegation  = Write[structs.Delegated, structs.Time]{declare("Delegation.Renew", isUser[structs.Delegated])}
	CancelDelegation = Write[structs.Delegated, structs.None]{declare("Delegation.Cancel", isUser[structs.Delegated])}
)

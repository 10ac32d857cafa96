package rpc

import "github.com/muster-cluster/muster/structs"

// The methods about applications and their containers.
var (
	Submit       = Write[structs.Submission, []structs.Applied]{declare("Work.Submit")}
	Scale        = Write[structs.Scaling, structs.None]{declare("Work.Scale")}
	Stop         = Write[structs.Stopping, structs.None]{declare("Work.Stop")}
	Application  = Read[structs.Named, *structs.ApplicationStatus]{declare("Work.Application")}
	Applications = Read[structs.None, []structs.ApplicationStatus]{declare("Work.Applications")}
	Containers   = Read[structs.ContainerQuery, []*structs.Container]{declare("Work.Containers")}
	Workers      = Read[structs.None, []*structs.Worker]{declare("Work.Workers")}
)

package rpc

import "github.com/muster-cluster/muster/structs"

// The methods about queues, applications and their containers.
var (
	Submit = Write[structs.Submission, []structs.Applied]{declare("Work.Submit", maySubmit)}
	Scale  = Write[structs.Scaling, structs.None]{
		declare("Work.Scale", manages(func(q *structs.Scaling) string { return q.Name })),
	}
	Stop = Write[structs.Stopping, structs.None]{
		declare("Work.Stop", manages(func(q *structs.Stopping) string { return q.Name })),
	}
	Application = Read[structs.Named, *structs.ApplicationStatus]{declare("Work.Application", views(nameOf)), hideTemplate}
	// Definition holds the template, and so takes the same right as that.
	Definition   = Read[structs.Named, *structs.Definition]{declare("Work.Definition", manages(nameOf)), hideDefinition}
	Applications = Read[structs.None, []structs.ApplicationStatus]{
		declare("Work.Applications", viewsWork[structs.None]), visibleApplications,
	}
	Containers = Read[structs.ContainerQuery, []*structs.Container]{
		declare("Work.Containers", views(func(q *structs.ContainerQuery) string { return q.Application })), those(seesContainer),
	}
	Workers = Read[structs.None, []*structs.Worker]{
		declare("Work.Workers", viewsWork[structs.None]), those(seesWorker),
	}
	Results     = Read[structs.Named, []structs.Result]{declare("Work.Results", views(nameOf)), whole[[]structs.Result]}
	Queues      = Read[structs.None, []structs.QueueStatus]{declare("Work.Queues", viewsWork[structs.None]), those(seesQueue)}
	DeleteQueue = Write[structs.Named, structs.None]{declare("Work.DeleteQueue", mayDeleteQueue)}
)

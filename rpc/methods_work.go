package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about queues, applications and their containers.
var (
	Submit = Write[wire.Submission, []wire.Applied]{declare("Work.Submit", maySubmit)}
	Scale  = Write[wire.Scaling, structs.None]{
		declare("Work.Scale", manages(func(q *wire.Scaling) string { return q.Name })),
	}
	Stop = Write[wire.Stopping, structs.None]{
		declare("Work.Stop", manages(func(q *wire.Stopping) string { return q.Name })),
	}
	Application = Read[structs.Named, *view.ApplicationStatus]{declare("Work.Application", views(nameOf)), hideTemplate}
	// Definition holds the template, and so takes the same right as that.
	Definition   = Read[structs.Named, *view.Definition]{declare("Work.Definition", manages(nameOf)), hideDefinition}
	Applications = Read[structs.None, []view.ApplicationStatus]{
		declare("Work.Applications", viewsWork[structs.None]), visibleApplications,
	}
	Containers = Read[wire.ContainerQuery, []*structs.Container]{
		declare("Work.Containers", views(func(q *wire.ContainerQuery) string { return q.Application })), those(seesContainer),
	}
	Workers = Read[structs.None, []*structs.Worker]{
		declare("Work.Workers", viewsWork[structs.None]), those(seesWorker),
	}
	Results     = Read[structs.Named, []view.Result]{declare("Work.Results", views(nameOf)), whole[[]view.Result]}
	Queues      = Read[structs.None, []view.QueueStatus]{declare("Work.Queues", viewsWork[structs.None]), those(seesQueue)}
	DeleteQueue = Write[structs.Named, structs.None]{declare("Work.DeleteQueue", mayDeleteQueue)}
)

// The methods about rollouts and drains.
var (
	Preview = LeaderCall[wire.Submission, []view.Preview]{declare("Work.Preview", maySubmit)}
	Steer   = Write[wire.Steering, wire.Steered]{
		declare("Work.Steer", manages(func(q *wire.Steering) string { return q.Name })),
	}
	Revisions = Read[structs.Named, []view.PastRevision]{declare("Work.Revisions", views(nameOf)), whole[[]view.PastRevision]}
	// A drain moves, and at its deadline ends, the work of every queue. So it is for operators.
	DrainNode   = Write[wire.Draining, structs.None]{declare("Work.DrainNode", needs[wire.Draining](acl.Operator, acl.Write))}
	DrainStatus = LeaderCall[structs.Named, view.DrainStatus]{declare("Work.DrainStatus", needs[structs.Named](acl.Operator, acl.Read))}
)

package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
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

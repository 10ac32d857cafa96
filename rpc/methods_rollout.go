package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// The methods about rollouts and drains.
var (
	Preview = LeaderCall[structs.Submission, []structs.Preview]{declare("Work.Preview", maySubmit)}
	Steer   = Write[structs.Steering, structs.Steered]{
		declare("Work.Steer", manages(func(q *structs.Steering) string { return q.Name })),
	}
	Revisions = Read[structs.Named, []structs.PastRevision]{declare("Work.Revisions", views(nameOf)), whole[[]structs.PastRevision]}
	// A drain moves, and at its deadline ends, the work of every queue. So it is for operators.
	DrainNode   = Write[structs.Draining, structs.None]{declare("Work.DrainNode", needs[structs.Draining](acl.Operator, acl.Write))}
	DrainStatus = LeaderCall[structs.Named, structs.DrainStatus]{declare("Work.DrainStatus", needs[structs.Named](acl.Operator, acl.Read))}
)

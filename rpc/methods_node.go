package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods of nodes, and those that are relayed to them.
var (
	Report = Write[wire.Report, *wire.OtherRun]{
		declare("Node.Report", nodeItself(func(r *wire.Report) string { return r.Node })),
	}
	Assignments = Stream[structs.Named, wire.Assignments]{declare("Node.Assignments", nodeItself(nameOf))}
	Answer      = LeaderCall[wire.NodeAnswer, structs.None]{
		declare("Node.Answer", nodeItself(func(a *wire.NodeAnswer) string { return a.Node })),
	}
	// Complain tells a server that a node cannot reach the leader, and Complaints lists the nodes that lately have.
	Complain   = ServerCall[structs.Named, structs.None]{declare("Node.Complain", nodeItself(nameOf))}
	Complaints = ServerCall[structs.None, []string]{declare("Node.Complaints", insiders[structs.None])}

	Logs = LeaderCall[wire.LogQuery, wire.LogChunk]{
		declare("Work.Logs", managesContainer(func(q *wire.LogQuery) string { return q.Container })),
	}
	Exec = LeaderCall[wire.ExecStep, wire.ExecReply]{
		declare("Work.Exec", managesContainer(func(s *wire.ExecStep) string { return s.Container })),
	}
	Usage = LeaderCall[structs.Named, []view.Usage]{declare("Work.Usage", views(nameOf))}
)

package rpc

import "github.com/muster-cluster/muster/structs"

// The methods of nodes, and those that are relayed to them.
var (
	Report = Write[structs.Report, *structs.Incumbent]{
		declare("Node.Report", nodeItself(func(r *structs.Report) string { return r.Node })),
	}
	Assignments = Stream[structs.Named, structs.Assignments]{declare("Node.Assignments", nodeItself(nameOf))}
	Answer      = LeaderCall[structs.NodeAnswer, structs.None]{
		declare("Node.Answer", nodeItself(func(a *structs.NodeAnswer) string { return a.Node })),
	}
	// Complain tells a server that a node cannot reach the leader, and Complaints lists the nodes that lately have.
	Complain   = ServerCall[structs.Named, structs.None]{declare("Node.Complain", nodeItself(nameOf))}
	Complaints = ServerCall[structs.None, []string]{declare("Node.Complaints", insiders[structs.None])}

	Logs = LeaderCall[structs.LogQuery, structs.LogChunk]{
		declare("Work.Logs", managesContainer(func(q *structs.LogQuery) string { return q.Container })),
	}
	Exec = LeaderCall[structs.ExecStep, structs.ExecReply]{
		declare("Work.Exec", managesContainer(func(s *structs.ExecStep) string { return s.Container })),
	}
	Usage = LeaderCall[structs.Named, []structs.Usage]{declare("Work.Usage", views(nameOf))}
)

package rpc

import "github.com/muster-cluster/muster/structs"

// The methods of nodes, and those that are relayed to them.
var (
	Report      = Write[structs.Report, structs.None]{declare("Node.Report")}
	Assignments = Stream[structs.Named, structs.Assignments]{declare("Node.Assignments")}
	Answer      = LeaderCall[structs.NodeAnswer, structs.None]{declare("Node.Answer")}
	Logs        = LeaderCall[structs.LogQuery, structs.LogChunk]{declare("Work.Logs")}
)

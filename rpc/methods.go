package rpc

import "github.com/muster-cluster/muster/structs"

// The method table. A name is part of the protocol between agents, and never changes.
var (
	ServerStatus = ServerCall[structs.None, structs.ServerStatus]{declare("Status.Server")}
	AppliedIndex = LeaderCall[structs.None, uint64]{declare("Status.AppliedIndex")}
	ForgetMember = LeaderCall[structs.Named, structs.None]{declare("Cluster.ForgetMember")}

	Register     = Write[structs.Registration, structs.None]{declare("Catalog.Register")}
	Deregister   = Write[structs.Deregistration, structs.None]{declare("Catalog.Deregister")}
	Nodes        = Read[structs.NodeFilter, []*structs.Node]{declare("Catalog.Nodes")}
	NodeServices = Read[structs.Named, structs.NodeServices]{declare("Catalog.NodeServices")}
	Services     = Read[structs.NodeFilter, map[string][]string]{declare("Catalog.Services")}
	Instances    = Read[structs.ServiceQuery, []structs.CheckServiceNode]{declare("Catalog.Instances")}
	Addresses    = Read[structs.None, map[string]string]{declare("Catalog.Addresses")}

	KVApply = Write[structs.KVOp, bool]{declare("KV.Apply")}
	KVRead  = Read[structs.KVQuery, []*structs.KVEntry]{declare("KV.Read")}

	Submit       = Write[structs.Submission, []structs.Applied]{declare("Work.Submit")}
	Scale        = Write[structs.Scaling, structs.None]{declare("Work.Scale")}
	Stop         = Write[structs.Stopping, structs.None]{declare("Work.Stop")}
	Application  = Read[structs.Named, *structs.ApplicationStatus]{declare("Work.Application")}
	Applications = Read[structs.None, []structs.ApplicationStatus]{declare("Work.Applications")}
	Containers   = Read[structs.ContainerQuery, []*structs.Container]{declare("Work.Containers")}
	Workers      = Read[structs.None, []*structs.Worker]{declare("Work.Workers")}
	Logs         = LeaderCall[structs.LogQuery, structs.LogChunk]{declare("Work.Logs")}

	Report      = Write[structs.Report, structs.None]{declare("Node.Report")}
	Assignments = Stream[structs.Named, structs.Assignments]{declare("Node.Assignments")}
	Answer      = LeaderCall[structs.NodeAnswer, structs.None]{declare("Node.Answer")}
)

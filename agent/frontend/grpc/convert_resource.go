package grpcapi

import (
	"cmp"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func applicationIDFromProto(id *musterv1.ApplicationId) structs.ApplicationID {
	return structs.ApplicationID{Cluster: id.GetClusterTimestamp(), Number: int(id.GetId())}
}

func applicationIDToProto(id structs.ApplicationID) *musterv1.ApplicationId {
	return &musterv1.ApplicationId{ClusterTimestamp: id.Cluster, Id: int32(id.Number)}
}

func attemptIDFromProto(id *musterv1.ApplicationAttemptId) structs.AttemptID {
	return structs.AttemptID{Application: applicationIDFromProto(id.GetApplicationId()), Number: int(id.GetAttemptId())}
}

func attemptIDToProto(id structs.AttemptID) *musterv1.ApplicationAttemptId {
	return &musterv1.ApplicationAttemptId{ApplicationId: applicationIDToProto(id.Application), AttemptId: int32(id.Number)}
}

func containerIDFromProto(id *musterv1.ContainerId) structs.ContainerID {
	return structs.ContainerID{Attempt: attemptIDFromProto(id.GetAppAttemptId()), Number: id.GetId()}
}

func containerIDToProto(id structs.ContainerID) *musterv1.ContainerId {
	return &musterv1.ContainerId{AppId: applicationIDToProto(id.Attempt.Application), AppAttemptId: attemptIDToProto(id.Attempt), Id: id.Number}
}

func resourceFromProto(r *musterv1.Resource) structs.Resources {
	// A size that would overflow stays out of range, so that it is refused.
	mebibytes := min(max(structs.Bytes(r.GetMemory()), -1), structs.MaxMemory/structs.MiB+1)
	return structs.Resources{
		CPU: cmp.Or(structs.MilliCPU(r.GetMilliCpu()), structs.MilliCPU(r.GetVirtualCores())*structs.Core), Memory: mebibytes * structs.MiB,
	}
}

func resourceToProto(r structs.Resources) *musterv1.Resource {
	return &musterv1.Resource{Memory: int64(r.Memory / structs.MiB), VirtualCores: int32((r.CPU + structs.Core - 1) / structs.Core), MilliCpu: int64(r.CPU)}
}

func milliseconds(t structs.Time) int64 { return t.Std().UnixMilli() }

var (
	stages = map[view.Stage]musterv1.YarnApplicationState{
		view.StageAccepted: musterv1.YarnApplicationState_ACCEPTED,
		view.StageRunning:  musterv1.YarnApplicationState_RUNNING,
		view.StageFinished: musterv1.YarnApplicationState_FINISHED,
		view.StageFailed:   musterv1.YarnApplicationState_FAILED,
		view.StageKilled:   musterv1.YarnApplicationState_KILLED,
	}
	verdicts = map[structs.Verdict]musterv1.FinalApplicationStatus{
		"":                       musterv1.FinalApplicationStatus_APP_UNDEFINED,
		structs.VerdictSucceeded: musterv1.FinalApplicationStatus_APP_SUCCEEDED,
		structs.VerdictFailed:    musterv1.FinalApplicationStatus_APP_FAILED,
		structs.VerdictKilled:    musterv1.FinalApplicationStatus_APP_KILLED,
		structs.VerdictEnded:     musterv1.FinalApplicationStatus_APP_ENDED,
	}
	queueStates = map[string]musterv1.QueueState{
		"running": musterv1.QueueState_Q_RUNNING, "draining": musterv1.QueueState_Q_DRAINING, "stopped": musterv1.QueueState_Q_STOPPED,
	}
	nodeStates = map[structs.Refusal]musterv1.NodeState{
		structs.Fits:           musterv1.NodeState_NS_RUNNING,
		structs.RefusedSilent:  musterv1.NodeState_NS_LOST,
		structs.RefusedLeaving: musterv1.NodeState_NS_DECOMMISSIONING,
	}
)

// verdictFromProto passes on a number that it does not know, for the server to refuse.
func verdictFromProto(status musterv1.FinalApplicationStatus) structs.Verdict {
	for verdict, known := range verdicts {
		if known == status {
			return verdict
		}
	}
	return structs.Verdict(status.String())
}

func reportToProto(r view.ApplicationReport) *musterv1.ApplicationReport {
	return &musterv1.ApplicationReport{
		ApplicationId: applicationIDToProto(r.ID), CurrentApplicationAttemptId: attemptIDToProto(r.Attempt), MusterName: r.ID.Name(),
		User: r.User, Queue: r.Queue, Name: r.Title, ApplicationType: r.Type, ApplicationTags: r.Tags,
		Host: r.Host, RpcPort: int32(r.Port), TrackingUrl: r.TrackingURL, MasterToken: r.Secret,
		YarnApplicationState: stages[r.Stage], FinalApplicationStatus: verdicts[r.Verdict], Diagnostics: r.Diagnostics, Progress: r.Progress,
		StartTime: milliseconds(r.CreatedAt), FinishTime: milliseconds(r.EndedAt),
		AppResource_Usage: &musterv1.ApplicationResourceUsageReport{
			NumUsedContainers: int32(r.Containers), UsedResources: resourceToProto(r.Used), NumWaitingContainers: int32(r.Waiting),
		},
	}
}

func nodeReportToProto(n view.NodeReport) *musterv1.NodeReport {
	return &musterv1.NodeReport{
		NodeId: &musterv1.NodeId{Host: n.Node, Address: n.Address}, RackName: n.Rack,
		Used: resourceToProto(n.Used), Capability: resourceToProto(n.Capacity), NumContainers: int32(n.Containers),
		NodeState: cmp.Or(nodeStates[n.Trouble], musterv1.NodeState_NS_UNHEALTHY), HealthReport: string(n.Trouble),
	}
}

// queueToProto includes that many generations of children.
func queueToProto(q view.QueueReport, depth int) *musterv1.QueueInfo {
	info := &musterv1.QueueInfo{
		QueueName: q.Name, State: queueStates[q.State], Capacity: float32(q.Guarantee), MaximumCapacity: float32(q.Max), CurrentCapacity: float32(q.Load),
	}
	if depth > 0 {
		info.ChildQueues = structs.Each(q.Children, func(child view.QueueReport) *musterv1.QueueInfo { return queueToProto(child, depth-1) })
	}
	return info
}

func queueRightsToProto(r view.QueueRights) *musterv1.QueueUserACLInfo {
	info := &musterv1.QueueUserACLInfo{QueueName: r.Queue}
	if r.Submit {
		info.UserAcls = append(info.UserAcls, musterv1.QueueACL_QACL_SUBMIT_APPLICATIONS)
	}
	if r.Administer {
		info.UserAcls = append(info.UserAcls, musterv1.QueueACL_QACL_ADMINISTER_QUEUE)
	}
	return info
}

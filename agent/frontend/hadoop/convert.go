package hadoop

import (
	"cmp"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/launch"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// ApplicationID returns Hadoop's form of an ID.
func ApplicationID(id structs.ApplicationID) *pb.ApplicationId {
	return &pb.ApplicationId{Id: new(int32(id.Number)), ClusterTimestamp: &id.Cluster}
}

func applicationOf(id *pb.ApplicationId) structs.ApplicationID {
	return structs.ApplicationID{Cluster: id.GetClusterTimestamp(), Number: int(id.GetId())}
}

func attemptID(id structs.AttemptID) *pb.ApplicationAttemptId {
	return &pb.ApplicationAttemptId{ApplicationId: ApplicationID(id.Application), AttemptId: new(int32(id.Number))}
}

func attemptOf(id *pb.ApplicationAttemptId) structs.AttemptID {
	return structs.AttemptID{Application: applicationOf(id.GetApplicationId()), Number: int(id.GetAttemptId())}
}

func containerID(id structs.ContainerID) *pb.ContainerId {
	return &pb.ContainerId{AppAttemptId: attemptID(id.Attempt), Id: &id.Number}
}

func containerOf(id *pb.ContainerId) structs.ContainerID {
	return structs.ContainerID{Attempt: attemptOf(id.GetAppAttemptId()), Number: id.GetId()}
}

func nodeID(ip string) *pb.NodeId { return &pb.NodeId{Host: &ip, Port: new(int32(NodePort))} }

func priority(n int) *pb.Priority { return &pb.Priority{Priority: new(int32(n))} }

// millis keeps the zero time as 0.
func millis(t structs.Time) *int64 {
	if t == 0 {
		return new(int64(0))
	}
	return new(t.Std().UnixMilli())
}

// resource counts only whole MiB and cores.
func resource(r structs.Resources) *pb.Resource {
	return &pb.Resource{Memory: new(int64(r.Memory / structs.MiB)), VirtualCores: new(int32(r.CPU / structs.Core))}
}

// round returns the size that is granted for one that was asked.
func round(asked *pb.Resource, sizes structs.Sizes) (structs.Resources, error) {
	granted, err := launch.Round(asked, resource(sizes.Max))
	if err != nil {
		return structs.Resources{}, ipc.InvalidResourceRequest.Errorf("%w", structs.Errorf(structs.Invalid, "%v", err))
	}
	return structs.Resources{
		CPU: structs.MilliCPU(granted.GetVirtualCores()) * structs.Core, Memory: structs.Bytes(granted.GetMemory()) * structs.MiB,
	}, nil
}

func resourceTypes() []*pb.ResourceTypeInfo {
	countable := pb.ResourceTypes_COUNTABLE.Enum()
	return []*pb.ResourceTypeInfo{{Name: new("memory-mb"), Units: new("Mi"), Type: countable}, {Name: new("vcores"), Units: new(""), Type: countable}}
}

// unknown is YARN's word for a host or URL that there is not.
const unknown = "N/A"

var (
	states = map[view.Stage]pb.YarnApplicationState{
		view.StageAccepted: pb.YarnApplicationState_ACCEPTED, view.StageRunning: pb.YarnApplicationState_RUNNING,
		view.StageFinished: pb.YarnApplicationState_FINISHED, view.StageFailed: pb.YarnApplicationState_FAILED,
		view.StageKilled: pb.YarnApplicationState_KILLED,
	}
	finalStatuses = map[structs.Verdict]pb.FinalApplicationStatus{
		structs.VerdictSucceeded: pb.FinalApplicationStatus_APP_SUCCEEDED, structs.VerdictFailed: pb.FinalApplicationStatus_APP_FAILED,
		structs.VerdictKilled: pb.FinalApplicationStatus_APP_KILLED, structs.VerdictEnded: pb.FinalApplicationStatus_APP_ENDED,
	}
)

// ApplicationReport returns Hadoop's form of a report.
func ApplicationReport(r view.ApplicationReport) *pb.ApplicationReport {
	tracking := cmp.Or(r.TrackingURL, unknown)
	report := &pb.ApplicationReport{
		ApplicationId: ApplicationID(r.ID), CurrentApplicationAttemptId: attemptID(r.Attempt), User: &r.User, Queue: &r.Queue, Name: &r.Title,
		Host: new(cmp.Or(r.Host, unknown)), RpcPort: new(int32(cmp.Or(r.Port, -1))), TrackingUrl: &tracking, OriginalTrackingUrl: &tracking,
		YarnApplicationState: states[r.Stage].Enum(), FinalApplicationStatus: finalStatuses[r.Verdict].Enum(), Diagnostics: &r.Diagnostics,
		SubmitTime: millis(r.CreatedAt), StartTime: millis(r.CreatedAt), FinishTime: millis(r.EndedAt), Progress: &r.Progress,
		ApplicationType: &r.Type, ApplicationTags: r.Tags, UnmanagedApplication: &r.Unmanaged, Priority: priority(r.Priority),
		AppResourceUsage: &pb.ApplicationResourceUsageReport{
			NumUsedContainers: new(int32(r.Containers)), UsedResources: resource(r.Used), NeededResources: resource(r.Used),
			ReservedResources: resource(structs.Resources{}),
		},
	}
	if r.Master != nil {
		report.LaunchTime = millis(r.Master.CreatedAt)
	}
	return report
}

// NodeReport returns Hadoop's form of a report.
func NodeReport(n view.NodeReport) *pb.NodeReport {
	return &pb.NodeReport{
		NodeId: nodeID(n.Address), HttpAddress: new(NodeAddress(n.Address)), RackName: &n.Rack, Used: resource(n.Used), Capability: resource(n.Capacity),
		NumContainers: new(int32(n.Containers)), NodeState: nodeState(n).Enum(), HealthReport: new(string(n.Trouble)),
	}
}

func nodeState(n view.NodeReport) pb.NodeState {
	switch n.Trouble {
	case structs.Fits:
		return pb.NodeState_NS_RUNNING
	case structs.RefusedSilent:
		return pb.NodeState_NS_LOST
	case structs.RefusedDiskFull, structs.RefusedDiskFailing:
		return pb.NodeState_NS_UNHEALTHY
	}
	return pb.NodeState_NS_DECOMMISSIONING
}

func containerState(g view.GrantReport) *pb.ContainerState {
	switch {
	case g.Ended:
		return pb.ContainerState_C_COMPLETE.Enum()
	case g.Launched:
		return pb.ContainerState_C_RUNNING.Enum()
	}
	return pb.ContainerState_C_NEW.Enum()
}

func containerStatus(g view.GrantReport) *pb.ContainerStatus {
	return &pb.ContainerStatus{
		ContainerId: containerID(g.ID), State: containerState(g), Diagnostics: &g.Diagnostics, ExitStatus: new(int32(g.ExitStatus)), Capability: resource(g.Resources),
	}
}

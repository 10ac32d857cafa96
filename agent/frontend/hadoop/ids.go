package hadoop

import (
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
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

package hadoop

import (
	"context"
	"slices"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

var queueStates = map[string]pb.QueueState{"running": pb.QueueState_Q_RUNNING, "draining": pb.QueueState_Q_DRAINING, "stopped": pb.QueueState_Q_STOPPED}

func (m *manager) serveCluster() {
	serve(m, ipc.GetClusterMetrics, m.getClusterMetrics)
	serve(m, ipc.GetClusterNodes, func(ctx context.Context, q *pb.GetClusterNodesRequest) (*pb.GetClusterNodesResponse, error) {
		nodes, err := Nodes(ctx, m.Client, q.GetNodeStates())
		return &pb.GetClusterNodesResponse{NodeReports: nodes}, err
	})
	serve(m, ipc.GetResourceTypeInfo, func(context.Context, *pb.GetAllResourceTypeInfoRequest) (*pb.GetAllResourceTypeInfoResponse, error) {
		return &pb.GetAllResourceTypeInfoResponse{ResourceTypeInfo: resourceTypes()}, nil
	})
	serve(m, ipc.GetQueueInfo, m.getQueueInfo)
	serve(m, ipc.GetQueueUserAcls, func(ctx context.Context, _ *pb.GetQueueUserAclsInfoRequest) (*pb.GetQueueUserAclsInfoResponse, error) {
		rights, err := rpc.QueueRights.Call(ctx, m.Client, &structs.None{})
		return &pb.GetQueueUserAclsInfoResponse{QueueUserAcls: structs.Each(rights, queueACLs)}, err
	})
}

// ownNodes leaves out the workers that take none of Hadoop's containers.
func ownNodes(ctx context.Context, client *rpc.Client) ([]view.NodeReport, error) {
	all, err := list(ctx, client, rpc.NodeReports)
	return slices.DeleteFunc(slices.Clone(all), func(n view.NodeReport) bool { return n.Meta[MetaKey] == "" }), err
}

// Nodes lists the nodes in any of the states, or all if none is given.
func Nodes(ctx context.Context, client *rpc.Client, states []pb.NodeState) ([]*pb.NodeReport, error) {
	all, err := ownNodes(ctx, client)
	return slices.DeleteFunc(structs.Each(all, NodeReport), func(n *pb.NodeReport) bool {
		return len(states) > 0 && !slices.Contains(states, n.GetNodeState())
	}), err
}

func (m *manager) getClusterMetrics(ctx context.Context, _ *pb.GetClusterMetricsRequest) (*pb.GetClusterMetricsResponse, error) {
	nodes, err := ownNodes(ctx, m.Client)
	count := map[pb.NodeState]int32{}
	for _, n := range nodes {
		count[nodeState(n)]++
	}
	return &pb.GetClusterMetricsResponse{ClusterMetrics: &pb.YarnClusterMetrics{
		NumNodeManagers: new(int32(len(nodes)) - count[pb.NodeState_NS_LOST]), NumActiveNms: new(count[pb.NodeState_NS_RUNNING]),
		NumLostNms: new(count[pb.NodeState_NS_LOST]), NumUnhealthyNms: new(count[pb.NodeState_NS_UNHEALTHY]),
		NumDecommissioningNms: new(count[pb.NodeState_NS_DECOMMISSIONING]),
	}}, err
}

func (m *manager) getQueueInfo(ctx context.Context, q *pb.GetQueueInfoRequest) (*pb.GetQueueInfoResponse, error) {
	all, err := list(ctx, m.Client, rpc.Queues)
	if err != nil {
		return nil, err
	}
	queue, err := view.ReportQueue(q.GetQueueName(), all)
	if structs.CodeOf(err) == structs.NotFound { // Hadoop's clients expect a reply without one
		return &pb.GetQueueInfoResponse{}, nil
	} else if err != nil {
		return nil, err
	}
	info := queueInfo(queue, q.GetIncludeChildQueues(), q.GetRecursive())
	if q.GetIncludeApplications() {
		var apps []view.ApplicationReport
		apps, err = list(ctx, m.Client, rpc.ApplicationReports)
		for _, app := range apps {
			if app.Verdict == "" && queue.Holds(app.Queue) {
				info.Applications = append(info.Applications, ApplicationReport(app))
			}
		}
	}
	return &pb.GetQueueInfoResponse{QueueInfo: info}, err
}

func queueInfo(q view.QueueReport, children, recursive bool) *pb.QueueInfo {
	info := &pb.QueueInfo{
		QueueName: &q.Name, QueuePath: new(QueuePath(q.Name)), State: queueStates[q.State].Enum(), SchedulerType: new("CapacityScheduler"),
		Capacity: new(float32(q.Guarantee)), MaximumCapacity: new(float32(q.Max)), CurrentCapacity: new(float32(q.Load)),
	}
	if children {
		info.ChildQueues = structs.Each(q.Children, func(child view.QueueReport) *pb.QueueInfo { return queueInfo(child, recursive, recursive) })
	}
	return info
}

// QueuePath returns a queue's name from YARN's root down.
func QueuePath(name string) string {
	if name == view.RootQueue {
		return name
	}
	return view.RootQueue + "." + name
}

func queueACLs(r view.QueueRights) *pb.QueueUserACLInfo {
	info := &pb.QueueUserACLInfo{QueueName: &r.Queue}
	if r.Submit {
		info.UserAcls = append(info.UserAcls, pb.QueueACL_QACL_SUBMIT_APPLICATIONS)
	}
	if r.Administer {
		info.UserAcls = append(info.UserAcls, pb.QueueACL_QACL_ADMINISTER_QUEUE)
	}
	return info
}

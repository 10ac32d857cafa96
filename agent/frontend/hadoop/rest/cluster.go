package rest

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// hadoopVersion is the release whose protocols are served.
const hadoopVersion = "3.4.2"

// getInfo says ACTIVE on every agent, since each passes its calls to the leader.
func getInfo(ctx context.Context, r Request) (Reply, error) {
	_, meta, err := rpc.Queues.Call(ctx, r.Client, &structs.None{}, rpc.Options{})
	started := structs.Time(meta.Epoch).Std().UnixMilli()
	return Reply{body: object{"clusterInfo": object{
		"id": started, "startedOn": started, "state": "STARTED", "haState": "ACTIVE",
		"hadoopVersion": hadoopVersion, "resourceManagerVersion": hadoopVersion, "resourceManagerBuildVersion": "muster " + structs.Version,
	}}}, err
}

func getMetrics(ctx context.Context, r Request) (Reply, error) {
	apps, appsErr := list(ctx, r, rpc.ApplicationReports)
	nodes, nodesErr := hadoop.Nodes(ctx, r.Client, nil)
	stages, waiting := map[view.Stage]int{}, 0
	for _, app := range apps {
		stages[app.Stage]++
		waiting += app.Waiting
	}
	states := map[pb.NodeState]int{}
	var totalMB, usedMB int64
	var totalCores, usedCores, containers int32
	for _, n := range nodes {
		if states[n.GetNodeState()]++; n.GetNodeState() != pb.NodeState_NS_LOST {
			totalMB, totalCores = totalMB+n.GetCapability().GetMemory(), totalCores+n.GetCapability().GetVirtualCores()
			usedMB, usedCores = usedMB+n.GetUsed().GetMemory(), usedCores+n.GetUsed().GetVirtualCores()
			containers += n.GetNumContainers()
		}
	}
	return Reply{body: object{"clusterMetrics": object{
		"appsSubmitted": len(apps), "appsPending": stages[view.StageAccepted], "appsRunning": stages[view.StageRunning],
		"appsCompleted": stages[view.StageFinished], "appsFailed": stages[view.StageFailed], "appsKilled": stages[view.StageKilled],
		"totalMB": totalMB, "allocatedMB": usedMB, "availableMB": totalMB - usedMB, "reservedMB": 0,
		"totalVirtualCores": totalCores, "allocatedVirtualCores": usedCores, "availableVirtualCores": totalCores - usedCores, "reservedVirtualCores": 0,
		"containersAllocated": containers, "containersPending": waiting, "containersReserved": 0,
		"totalNodes": len(nodes), "activeNodes": states[pb.NodeState_NS_RUNNING], "lostNodes": states[pb.NodeState_NS_LOST],
		"unhealthyNodes": states[pb.NodeState_NS_UNHEALTHY], "decommissioningNodes": states[pb.NodeState_NS_DECOMMISSIONING],
		"decommissionedNodes": 0, "rebootedNodes": 0,
	}}}, cmp.Or(appsErr, nodesErr)
}

func listNodes(ctx context.Context, r Request) (Reply, error) {
	states, err := enums[pb.NodeState]("a node's state", pb.NodeState_value, "NS_", r.values("states")...)
	if err != nil {
		return Reply{}, err
	}
	found, err := hadoop.Nodes(ctx, r.Client, states)
	nodes := structs.Each(found, nodeOf)
	return Reply{body: object{"nodes": listed("node", nodes)}}, err
}

func getNode(ctx context.Context, r Request) (Reply, error) {
	all, err := hadoop.Nodes(ctx, r.Client, nil)
	for _, n := range all {
		if hadoop.NodeAddress(n.GetNodeId().GetHost()) == r.ID {
			return Reply{body: object{"node": nodeOf(n)}}, nil
		}
	}
	return Reply{}, cmp.Or(err, structs.Errorf(structs.NotFound, "there is no node %q; %s/nodes lists them", r.ID, prefix))
}

func nodeOf(n *pb.NodeReport) object {
	host, used, all := n.GetNodeId().GetHost(), n.GetUsed(), n.GetCapability()
	return object{
		"id": hadoop.NodeAddress(host), "nodeHostName": host, "nodeHTTPAddress": n.GetHttpAddress(), "rack": n.GetRackName(),
		"state": strings.TrimPrefix(n.GetNodeState().String(), "NS_"), "healthReport": n.GetHealthReport(), "numContainers": n.GetNumContainers(),
		"usedMemoryMB": used.GetMemory(), "availMemoryMB": all.GetMemory() - used.GetMemory(),
		"usedVirtualCores": used.GetVirtualCores(), "availableVirtualCores": all.GetVirtualCores() - used.GetVirtualCores(),
	}
}

func getScheduler(ctx context.Context, r Request) (Reply, error) {
	all, queuesErr := list(ctx, r, rpc.Queues)
	apps, appsErr := list(ctx, r, rpc.ApplicationReports)
	root, err := view.ReportQueue("", all)
	tree := queueTree{statuses: map[string]view.QueueStatus{}, apps: apps}
	for _, q := range all {
		tree.statuses[q.Name] = q
	}
	info := tree.describe(root, 100, 100)
	info["type"] = "capacityScheduler"
	return Reply{body: object{"scheduler": object{"schedulerInfo": info}}}, cmp.Or(queuesErr, appsErr, err)
}

type queueTree struct {
	statuses map[string]view.QueueStatus
	apps     []view.ApplicationReport
}

// describe takes the guarantee and the max of the queue's parent, as percentages of the cluster.
func (t queueTree) describe(q view.QueueReport, guarantee, most float64) object {
	guarantee, most = guarantee*q.Guarantee, most*q.Max
	o := object{
		"queueName": q.Name, "queuePath": hadoop.QueuePath(q.Name), "state": strings.ToUpper(q.State),
		"capacity": 100 * q.Guarantee, "maxCapacity": 100 * q.Max, "usedCapacity": 100 * q.Load,
		"absoluteCapacity": guarantee, "absoluteMaxCapacity": most, "absoluteUsedCapacity": guarantee * q.Load,
	}
	status, isReal := t.statuses[q.Name]
	if isReal {
		o["numApplications"], o["resourcesUsed"] = status.Applications, size(status.Used)
	}
	var children []object
	for _, child := range q.Children {
		children = append(children, t.describe(child, guarantee, most))
	}
	if len(children) > 0 {
		o["queues"] = listed("queue", children)
		return o
	}
	stages, containers := map[view.Stage]int{}, 0
	for _, app := range t.apps {
		if app.Queue == q.Name {
			stages[app.Stage]++
			containers += app.Containers
		}
	}
	o["type"], o["numContainers"] = "capacitySchedulerLeafQueueInfo", containers
	o["numActiveApplications"], o["numPendingApplications"] = stages[view.StageRunning], stages[view.StageAccepted]
	if status.MaxApplications > 0 {
		o["maxApplications"] = status.MaxApplications
	}
	return o
}

package rest

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs/view"
)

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

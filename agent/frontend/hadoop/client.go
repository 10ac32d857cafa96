package hadoop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (m *manager) serveApplications() {
	serve(m, ipc.GetNewApplication, func(ctx context.Context, _ *pb.GetNewApplicationRequest) (*pb.GetNewApplicationResponse, error) {
		issued, err := rpc.NewApplication.Call(ctx, m.Client, &structs.None{})
		return &pb.GetNewApplicationResponse{ApplicationId: ApplicationID(issued.ID), MaximumCapability: resource(issued.Sizes.Max)}, err
	})
	serve(m, ipc.SubmitApplication, func(ctx context.Context, q *pb.SubmitApplicationRequest) (*pb.SubmitApplicationResponse, error) {
		return &pb.SubmitApplicationResponse{}, Submit(ctx, m.Client, q.GetApplicationSubmissionContext())
	})
	serve(m, ipc.GetApplicationReport, m.getApplicationReport)
	serve(m, ipc.GetApplications, func(ctx context.Context, q *pb.GetApplicationsRequest) (*pb.GetApplicationsResponse, error) {
		found, err := Applications(ctx, m.Client, q)
		return &pb.GetApplicationsResponse{Applications: structs.Each(found, ApplicationReport)}, err
	})
	serve(m, ipc.ForceKillApplication, func(ctx context.Context, q *pb.KillApplicationRequest) (*pb.KillApplicationResponse, error) {
		_, err := rpc.KillExternal.Call(ctx, m.Client, &wire.Killing{ID: applicationOf(q.GetApplicationId()), Diagnostics: q.GetDiagnostics()})
		return &pb.KillApplicationResponse{IsKillCompleted: new(true)}, err
	})
	refuse(m, ipc.MoveApplicationAcrossQueues, "kill the application, and submit it to the other queue")
	refuse(m, ipc.UpdateApplicationPriority, "kill the application, and submit it with the new priority")
	refuse(m, ipc.UpdateApplicationTimeouts, "kill the application when its time is up")
}

func (m *manager) getApplicationReport(ctx context.Context, q *pb.GetApplicationReportRequest) (*pb.GetApplicationReportResponse, error) {
	found, err := Application(ctx, m.Client, applicationOf(q.GetApplicationId()))
	if err != nil {
		return nil, err
	}
	report := ApplicationReport(forSubmitter(found))
	if found.Secret != "" {
		report.AmRmToken, err = masterToken(found.Secret, found.Attempt, found.User)
	}
	return &pb.GetApplicationReportResponse{ApplicationReport: report}, err
}

// forSubmitter has a Spark application run only from its master's first allocate call, which always has some progress.
// Between registering and that call, the master adds a filter to the driver's UI. A driver that hears of RUNNING starts
// that UI, and crashes with a ConcurrentModificationException if the two meet.
func forSubmitter(r view.ApplicationReport) view.ApplicationReport {
	if r.Type == "SPARK" && r.Stage == view.StageRunning && r.Progress == 0 && r.Containers+r.Waiting <= 1 {
		r.Stage = view.StageAccepted
	}
	return r
}

// Application finds one application.
func Application(ctx context.Context, client *rpc.Client, id structs.ApplicationID) (view.ApplicationReport, error) {
	report, _, err := rpc.ApplicationReport.Call(ctx, client, &id, rpc.Options{})
	if report == nil {
		return view.ApplicationReport{}, cmp.Or(err, structs.NoSuchExternal(id))
	}
	return *report, err
}

// Applications lists those that pass a query's filters.
func Applications(ctx context.Context, client *rpc.Client, q *pb.GetApplicationsRequest) ([]view.ApplicationReport, error) {
	all, err := list(ctx, client, rpc.ApplicationReports)
	caller := rpc.CredentialOf(ctx).User
	all = slices.DeleteFunc(slices.Clone(all), func(r view.ApplicationReport) bool { return !passes(r, q, caller) })
	if limit := q.GetLimit(); limit > 0 {
		all = all[:min(limit, int64(len(all)))]
	}
	return all, err
}

func passes(r view.ApplicationReport, q *pb.GetApplicationsRequest, caller string) bool {
	shares := func(wanted []string, values ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool {
			return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, w) })
		})
	}
	between := func(t structs.Time, begin, end int64) bool {
		return *millis(t) >= begin && (end == 0 || *millis(t) <= end)
	}
	return shares(q.GetApplicationTypes(), r.Type) && shares(q.GetApplicationTags(), r.Tags...) &&
		shares(q.GetQueues(), r.Queue, view.RootQueue+"."+r.Queue) &&
		(len(q.GetUsers()) == 0 || slices.Contains(q.GetUsers(), r.User)) &&
		(len(q.GetApplicationStates()) == 0 || slices.Contains(q.GetApplicationStates(), states[r.Stage])) &&
		(q.GetScope() != pb.ApplicationsRequestScope_OWN || r.User == caller) && (q.GetName() == "" || q.GetName() == r.Title) &&
		between(r.CreatedAt, q.GetStartBegin(), q.GetStartEnd()) && between(r.EndedAt, q.GetFinishBegin(), q.GetFinishEnd())
}

var attemptStates = map[view.Stage]pb.YarnApplicationAttemptState{
	view.StageAccepted: pb.YarnApplicationAttemptState_APP_ATTEMPT_SCHEDULED, view.StageRunning: pb.YarnApplicationAttemptState_APP_ATTEMPT_RUNNING,
	view.StageFinished: pb.YarnApplicationAttemptState_APP_ATTEMPT_FINISHED, view.StageFailed: pb.YarnApplicationAttemptState_APP_ATTEMPT_FAILED,
	view.StageKilled: pb.YarnApplicationAttemptState_APP_ATTEMPT_KILLED,
}

func (m *manager) serveAttempts() {
	serve(m, ipc.GetApplicationAttempts, func(ctx context.Context, q *pb.GetApplicationAttemptsRequest) (*pb.GetApplicationAttemptsResponse, error) {
		app, err := Application(ctx, m.Client, applicationOf(q.GetApplicationId()))
		return &pb.GetApplicationAttemptsResponse{ApplicationAttempts: []*pb.ApplicationAttemptReport{attemptReport(app)}}, err
	})
	serve(m, ipc.GetApplicationAttemptReport, func(ctx context.Context, q *pb.GetApplicationAttemptReportRequest) (*pb.GetApplicationAttemptReportResponse, error) {
		id := attemptOf(q.GetApplicationAttemptId())
		app, err := Application(ctx, m.Client, id.Application)
		if err == nil && app.Attempt != id {
			err = ipc.AttemptNotFound.Errorf("%s is not on record; only the latest, %s, is", id, app.Attempt)
		}
		return &pb.GetApplicationAttemptReportResponse{ApplicationAttemptReport: attemptReport(app)}, err
	})
	serve(m, ipc.GetContainers, func(ctx context.Context, q *pb.GetContainersRequest) (*pb.GetContainersResponse, error) {
		grants, err := m.grants(ctx, attemptOf(q.GetApplicationAttemptId()))
		return &pb.GetContainersResponse{Containers: structs.Each(grants, containerReport)}, err
	})
	serve(m, ipc.GetContainerReport, m.getContainerReport)
	refuse(m, ipc.FailApplicationAttempt, "kill the application")
	refuse(m, ipc.SignalToContainer, "use `muster exec`")
}

func (m *manager) getContainerReport(ctx context.Context, q *pb.GetContainerReportRequest) (*pb.GetContainerReportResponse, error) {
	id := containerOf(q.GetContainerId())
	grants, err := m.grants(ctx, id.Attempt)
	if err != nil {
		return nil, err
	}
	for _, g := range grants {
		if g.ID == id {
			return &pb.GetContainerReportResponse{ContainerReport: containerReport(g)}, nil
		}
	}
	return nil, ipc.ContainerNotFound.Errorf("there is no %s; it was never granted, or has been forgotten since it ended", id)
}

func (m *manager) grants(ctx context.Context, attempt structs.AttemptID) (grants []view.GrantReport, _ error) {
	all, _, err := rpc.Containers.Call(ctx, m.Client, &wire.ContainerQuery{Application: attempt.Application.Name()}, rpc.Options{})
	for _, c := range all {
		if c.Grant != nil && c.Grant.ID.Attempt == attempt {
			grants = append(grants, view.ReportOfGrant(c))
		}
	}
	return grants, err
}

func attemptReport(r view.ApplicationReport) *pb.ApplicationAttemptReport {
	app := ApplicationReport(r)
	report := &pb.ApplicationAttemptReport{
		ApplicationAttemptId: app.CurrentApplicationAttemptId, Host: app.Host, RpcPort: app.RpcPort, Diagnostics: app.Diagnostics,
		TrackingUrl: app.TrackingUrl, OriginalTrackingUrl: app.TrackingUrl, YarnApplicationAttemptState: attemptStates[r.Stage].Enum(),
		StartTime: app.LaunchTime, FinishTime: app.FinishTime,
	}
	if r.Master != nil {
		report.AmContainerId = containerID(r.Master.ID)
	}
	return report
}

func containerReport(g view.GrantReport) *pb.ContainerReport {
	return &pb.ContainerReport{
		ContainerId: containerID(g.ID), Resource: resource(g.Resources), NodeId: nodeID(g.Address), Priority: priority(g.Priority),
		CreationTime: millis(g.CreatedAt), FinishTime: millis(g.EndedAt), DiagnosticsInfo: &g.Diagnostics,
		ContainerExitStatus: new(int32(g.ExitStatus)), ContainerState: containerState(g), NodeHttpAddress: new(NodeAddress(g.Address)),
	}
}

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

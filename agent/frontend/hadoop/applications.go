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
	report := ApplicationReport(found)
	if found.Secret != "" {
		report.AmRmToken, err = masterToken(found.Secret, found.Attempt, found.User)
	}
	return &pb.GetApplicationReportResponse{ApplicationReport: report}, err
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

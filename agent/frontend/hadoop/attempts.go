package hadoop

import (
	"context"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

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

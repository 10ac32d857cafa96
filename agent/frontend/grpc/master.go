package grpcapi

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// masters is the two services that a master calls: ApplicationMaster and ContainerManager.
type masters struct {
	musterv1.UnimplementedApplicationMasterServer
	musterv1.UnimplementedContainerManagerServer
	client *rpc.Client
}

func (m masters) RegisterApplicationMaster(ctx context.Context, req *musterv1.RegisterApplicationMasterRequest) (*musterv1.RegisterApplicationMasterResponse, error) {
	welcome, err := rpc.RegisterMaster.Call(ctx, m.client, &wire.Registering{
		Attempt: attemptIDFromProto(req.GetApplicationAttemptId()),
		Contact: structs.Contact{Host: req.GetHost(), Port: int(req.GetRpcPort()), TrackingURL: req.GetTrackingUrl()},
	})
	return &musterv1.RegisterApplicationMasterResponse{
		ApplicationAttemptId: attemptIDToProto(welcome.Attempt), Queue: welcome.Queue,
		MinimumCapability: resourceToProto(welcome.Sizes.Min), MaximumCapability: resourceToProto(welcome.Sizes.Max),
		Application_ACLs: []*musterv1.ApplicationACLMap{
			{AccessType: musterv1.ApplicationAccessType_APPACCESS_VIEW_APP, Acl: welcome.Viewers.String()},
			{AccessType: musterv1.ApplicationAccessType_APPACCESS_MODIFY_APP, Acl: welcome.Modifiers.String()},
		},
	}, err
}

func (m masters) Allocate(ctx context.Context, req *musterv1.AllocateRequest) (*musterv1.AllocateResponse, error) {
	call := &wire.Allocating{
		Attempt: attemptIDFromProto(req.GetApplicationAttemptId()), ResponseID: int(req.GetResponseId()), Progress: req.GetProgress(),
		Asks: structs.Each(req.GetAsk(), requestFromProto), Release: structs.Each(req.GetRelease(), containerIDFromProto),
		Avoid: req.GetBlacklistAdditions(), Allow: req.GetBlacklistRemovals(), Wait: durationFromProto(req.GetWait()),
	}
	a, err := rpc.Allocate.Call(rpc.WithTimeout(ctx, min(max(call.Wait, 0), wire.MaxAllocateWait).Std()), m.client, call)
	return &musterv1.AllocateResponse{NumClusterNodes: int32(a.Nodes), AMResponse: &musterv1.AMResponse{
		Reboot: a.Resync, ResponseId: int32(a.ResponseID), Limit: resourceToProto(a.Headroom),
		AllocatedContainers: structs.Each(a.Granted, grantToProto), CompletedContainerStatuses: structs.Each(a.Ended, statusToProto),
		UpdatedNodes: structs.Each(a.UpdatedNodes, nodeReportToProto), Preempt: structs.Each(a.Warned, containerIDToProto),
	}}, err
}

func (m masters) FinishApplicationMaster(ctx context.Context, req *musterv1.FinishApplicationMasterRequest) (*musterv1.FinishApplicationMasterResponse, error) {
	_, err := rpc.FinishMaster.Call(ctx, m.client, &wire.Finishing{
		Attempt: attemptIDFromProto(req.GetApplicationAttemptId()), Verdict: verdictFromProto(req.GetFinalApplicationStatus()),
		Diagnostics: req.GetDiagnostics(), TrackingURL: req.GetTrackingUrl(),
	})
	return &musterv1.FinishApplicationMasterResponse{}, err
}

func (m masters) StartContainer(ctx context.Context, req *musterv1.StartContainerRequest) (*musterv1.StartContainerResponse, error) {
	given := req.GetContainerLaunchContext()
	launch, err := launchFromProto(given)
	if err == nil {
		_, err = rpc.StartContainer.Call(ctx, m.client,
			&wire.Starting{Container: containerIDFromProto(given.GetContainerId()), Launch: launch, Resources: launch.Template.Resources})
	}
	return &musterv1.StartContainerResponse{}, err
}

func (m masters) StopContainer(ctx context.Context, req *musterv1.StopContainerRequest) (*musterv1.StopContainerResponse, error) {
	_, err := rpc.StopContainer.Call(ctx, m.client, new(containerIDFromProto(req.GetContainerId())))
	return &musterv1.StopContainerResponse{}, err
}

func (m masters) GetContainerStatus(ctx context.Context, req *musterv1.GetContainerStatusRequest) (*musterv1.GetContainerStatusResponse, error) {
	report, err := rpc.ContainerStatus.Call(ctx, m.client, new(containerIDFromProto(req.GetContainerId())))
	return &musterv1.GetContainerStatusResponse{Status: statusToProto(report)}, err
}

func requestFromProto(r *musterv1.ResourceRequest) wire.ResourceRequest {
	return wire.ResourceRequest{
		Want:  structs.Want{Priority: int(r.GetPriority().GetPriority()), RequestID: r.GetAllocationRequestId()},
		Place: r.GetHostName(), Resources: resourceFromProto(r.GetCapability()), Count: int(r.GetNumContainers()),
		Strict: r.RelaxLocality != nil && !r.GetRelaxLocality(),
	}
}

func grantToProto(g view.GrantReport) *musterv1.Container {
	return &musterv1.Container{
		Id: containerIDToProto(g.ID), Name: g.Name, NodeId: &musterv1.NodeId{Host: g.Node, Address: g.Address},
		Resource: resourceToProto(g.Resources), Priority: &musterv1.Priority{Priority: int32(g.Priority)}, AllocationRequestId: g.RequestID,
	}
}

func statusToProto(g view.GrantReport) *musterv1.ContainerStatus {
	state := musterv1.ContainerState_C_NEW
	if g.Ended {
		state = musterv1.ContainerState_C_COMPLETE
	} else if g.Launched {
		state = musterv1.ContainerState_C_RUNNING
	}
	return &musterv1.ContainerStatus{ContainerId: containerIDToProto(g.ID), State: state, Diagnostics: g.Diagnostics, ExitStatus: int32(g.ExitStatus)}
}

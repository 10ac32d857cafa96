package grpcapi

import (
	"context"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// resourceManager is the ResourceManager service.
type resourceManager struct {
	musterv1.UnimplementedResourceManagerServer
	client *rpc.Client
}

func (m resourceManager) GetNewApplication(ctx context.Context, _ *musterv1.GetNewApplicationRequest) (*musterv1.GetNewApplicationResponse, error) {
	issued, err := rpc.NewApplication.Call(ctx, m.client, &structs.None{})
	return &musterv1.GetNewApplicationResponse{
		ApplicationId: applicationIDToProto(issued.ID), MinimumCapability: resourceToProto(issued.Sizes.Min), MaximumCapability: resourceToProto(issued.Sizes.Max),
	}, err
}

func (m resourceManager) SubmitApplication(ctx context.Context, req *musterv1.SubmitApplicationRequest) (*musterv1.SubmitApplicationResponse, error) {
	spec, err := specFromProto(req.GetApplicationSubmissionContext())
	if err == nil {
		_, err = rpc.SubmitExternal.Call(ctx, m.client, spec)
	}
	return &musterv1.SubmitApplicationResponse{}, err
}

func (m resourceManager) GetApplicationReport(ctx context.Context, req *musterv1.GetApplicationReportRequest) (*musterv1.GetApplicationReportResponse, error) {
	id := applicationIDFromProto(req.GetApplicationId())
	report, _, err := rpc.ApplicationReport.Call(ctx, m.client, &id, rpc.Options{})
	if err != nil {
		return nil, err
	} else if report == nil {
		return nil, structs.NoSuchExternal(id)
	}
	return &musterv1.GetApplicationReportResponse{ApplicationReport: reportToProto(*report)}, nil
}

func (m resourceManager) KillApplication(ctx context.Context, req *musterv1.KillApplicationRequest) (*musterv1.KillApplicationResponse, error) {
	_, err := rpc.KillExternal.Call(ctx, m.client, &wire.Killing{ID: applicationIDFromProto(req.GetApplicationId())})
	return &musterv1.KillApplicationResponse{}, err
}

func (m resourceManager) GetAllApplications(ctx context.Context, _ *musterv1.GetAllApplicationsRequest) (*musterv1.GetAllApplicationsResponse, error) {
	reports, _, err := rpc.ApplicationReports.Call(ctx, m.client, &structs.None{}, rpc.Options{})
	return &musterv1.GetAllApplicationsResponse{Applications: structs.Each(reports, reportToProto)}, err
}

func (m resourceManager) GetClusterNodes(ctx context.Context, _ *musterv1.GetClusterNodesRequest) (*musterv1.GetClusterNodesResponse, error) {
	nodes, _, err := rpc.NodeReports.Call(ctx, m.client, &structs.None{}, rpc.Options{})
	return &musterv1.GetClusterNodesResponse{NodeReports: structs.Each(nodes, nodeReportToProto)}, err
}

func (m resourceManager) GetClusterMetrics(ctx context.Context, _ *musterv1.GetClusterMetricsRequest) (*musterv1.GetClusterMetricsResponse, error) {
	nodes, err := m.GetClusterNodes(ctx, nil)
	counts := map[musterv1.NodeState]int32{}
	for _, node := range nodes.GetNodeReports() {
		counts[node.GetNodeState()]++
	}
	return &musterv1.GetClusterMetricsResponse{ClusterMetrics: &musterv1.YarnClusterMetrics{
		NumNodeManagers: int32(len(nodes.GetNodeReports())), NumActiveNms: counts[musterv1.NodeState_NS_RUNNING],
		NumLostNms: counts[musterv1.NodeState_NS_LOST], NumUnhealthyNms: counts[musterv1.NodeState_NS_UNHEALTHY],
	}}, err
}

func (m resourceManager) GetQueueInfo(ctx context.Context, req *musterv1.GetQueueInfoRequest) (*musterv1.GetQueueInfoResponse, error) {
	queues, _, err := rpc.Queues.Call(ctx, m.client, &structs.None{}, rpc.Options{})
	if err != nil {
		return nil, err
	}
	queue, err := view.ReportQueue(req.GetQueueName(), queues)
	if err != nil {
		return nil, err
	}
	depth := 0
	if req.GetIncludeChildQueues() {
		if depth = 1; req.GetRecursive() {
			depth = structs.MaxQueueDepth
		}
	}
	info := queueToProto(queue, depth)
	if req.GetIncludeApplications() {
		reports, _, err := rpc.ApplicationReports.Call(ctx, m.client, &structs.None{}, rpc.Options{})
		if err != nil {
			return nil, err
		}
		for _, report := range reports {
			if report.Verdict == "" && queue.Holds(report.Queue) {
				info.Applications = append(info.Applications, reportToProto(report))
			}
		}
	}
	return &musterv1.GetQueueInfoResponse{QueueInfo: info}, nil
}

func (m resourceManager) GetQueueUserAclsInfo(ctx context.Context, _ *musterv1.GetQueueUserAclsInfoRequest) (*musterv1.GetQueueUserAclsInfoResponse, error) {
	rights, err := rpc.QueueRights.Call(ctx, m.client, &structs.None{})
	return &musterv1.GetQueueUserAclsInfoResponse{QueueUserAcls: structs.Each(rights, queueRightsToProto)}, err
}

func (m resourceManager) GetDelegationToken(ctx context.Context, req *musterv1.GetDelegationTokenRequest) (*musterv1.GetDelegationTokenResponse, error) {
	token, err := rpc.Delegate.Call(ctx, m.client,
		&wire.Delegating{Renewer: req.GetRenewer(), Term: durationFromProto(req.GetTerm()), Life: durationFromProto(req.GetLife())})
	if err != nil {
		return nil, err
	}
	return &musterv1.GetDelegationTokenResponse{
		ApplicationToken: &musterv1.DelegationToken{Identifier: []byte(token.AccessorID), Password: []byte(token.SecretID), Kind: "RM_DELEGATION_TOKEN"},
		ExpiryTs:         milliseconds(token.ExpirationTime), MaxTs: milliseconds(token.Delegation.MaxTime),
	}, nil
}

func (m resourceManager) RenewDelegationToken(ctx context.Context, req *musterv1.RenewDelegationTokenRequest) (*musterv1.RenewDelegationTokenResponse, error) {
	expiry, err := rpc.RenewDelegation.Call(ctx, m.client, &wire.Delegated{Secret: string(req.GetDelegationToken().GetPassword())})
	return &musterv1.RenewDelegationTokenResponse{NextExpiryTs: milliseconds(expiry)}, err
}

func (m resourceManager) CancelDelegationToken(ctx context.Context, req *musterv1.CancelDelegationTokenRequest) (*musterv1.CancelDelegationTokenResponse, error) {
	_, err := rpc.CancelDelegation.Call(ctx, m.client, &wire.Delegated{Secret: string(req.GetDelegationToken().GetPassword())})
	return &musterv1.CancelDelegationTokenResponse{}, err
}

// masters is the two services that a master calls: ApplicationMaster and ContainerManager.
type masters struct {
	musterv1.UnimplementedApplicationMasterServer
	musterv1.UnimplementedContainerManagerServer
	client *rpc.Client
}

func (m masters) RegisterApplicationMaster(ctx context.Context, req *musterv1.RegisterApplicationMasterRequest) (*musterv1.RegisterApplicationMasterResponse, error) {
	registered, err := rpc.RegisterMaster.Call(ctx, m.client, &wire.Registering{
		Attempt: attemptIDFromProto(req.GetApplicationAttemptId()),
		Contact: structs.Contact{Host: req.GetHost(), Port: int(req.GetRpcPort()), TrackingURL: req.GetTrackingUrl()},
	})
	return &musterv1.RegisterApplicationMasterResponse{
		ApplicationAttemptId: attemptIDToProto(registered.Attempt), Queue: registered.Queue,
		MinimumCapability: resourceToProto(registered.Sizes.Min), MaximumCapability: resourceToProto(registered.Sizes.Max),
		Application_ACLs: []*musterv1.ApplicationACLMap{
			{AccessType: musterv1.ApplicationAccessType_APPACCESS_VIEW_APP, Acl: registered.Viewers.String()},
			{AccessType: musterv1.ApplicationAccessType_APPACCESS_MODIFY_APP, Acl: registered.Modifiers.String()},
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

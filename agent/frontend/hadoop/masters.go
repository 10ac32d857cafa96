package hadoop

import (
	"cmp"
	"context"
	"errors"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (m *manager) serveMasters() {
	serve(m, ipc.RegisterApplicationMaster, m.register)
	serve(m, ipc.Allocate, m.allocate)
	serve(m, ipc.FinishApplicationMaster, m.finish)
}

func (m *manager) register(ctx context.Context, q *pb.RegisterApplicationMasterRequest) (*pb.RegisterApplicationMasterResponse, error) {
	if err := refuseField(q, registrationConstraints, "placement constraints"); err != nil {
		return nil, err
	}
	contact := structs.Contact{Host: q.GetHost(), Port: int(q.GetRpcPort()), TrackingURL: q.GetTrackingUrl()}
	registered, err := rpc.RegisterMaster.Call(ctx, m.Client, &wire.Registering{Contact: contact})
	return &pb.RegisterApplicationMasterResponse{
		MaximumCapability: resource(registered.Sizes.Max), Queue: &registered.Queue, ResourceTypes: resourceTypes(),
		SchedulerResourceTypes: []pb.SchedulerResourceTypes{pb.SchedulerResourceTypes_MEMORY, pb.SchedulerResourceTypes_CPU},
		ApplicationAcls: []*pb.ApplicationACLMap{
			{AccessType: pb.ApplicationAccessType_APPACCESS_VIEW_APP.Enum(), Acl: new(registered.Viewers.String())},
			{AccessType: pb.ApplicationAccessType_APPACCESS_MODIFY_APP.Enum(), Acl: new(registered.Modifiers.String())},
		},
	}, err
}

func (m *manager) finish(ctx context.Context, q *pb.FinishApplicationMasterRequest) (*pb.FinishApplicationMasterResponse, error) {
	finishing := &wire.Finishing{Diagnostics: q.GetDiagnostics(), TrackingURL: q.GetTrackingUrl()}
	for verdict, status := range finalStatuses {
		if status == q.GetFinalApplicationStatus() {
			finishing.Verdict = verdict
		}
	}
	_, err := rpc.FinishMaster.Call(ctx, m.Client, finishing)
	return &pb.FinishApplicationMasterResponse{IsUnregistered: new(true)}, err
}

func (m *manager) allocate(ctx context.Context, q *pb.AllocateRequest) (*pb.AllocateResponse, error) {
	asks, err := m.asksOf(ctx, q.GetAsk())
	if err := cmp.Or(err, refuseField(q, allocationUpdates, "updates of running containers"), refuseField(q, allocationScheduling, "scheduling requests")); err != nil {
		return nil, err
	}
	news, err := rpc.Allocate.Call(ctx, m.Client, &wire.Allocating{
		ResponseID: int(q.GetResponseId()), Asks: asks, Release: structs.Each(q.GetRelease(), containerOf), Progress: q.GetProgress(),
		Avoid: q.GetBlacklistRequest().GetBlacklistAdditions(), Allow: q.GetBlacklistRequest().GetBlacklistRemovals(),
	})
	if err != nil {
		return nil, err
	} else if news.Resync {
		return nil, ipc.MasterNotRegistered.Errorf("this leader does not know the master; register again, and repeat the asks")
	}
	return allotment(news, rpc.CredentialOf(ctx))
}

func (m *manager) asksOf(ctx context.Context, rows []*pb.ResourceRequest) (asks []wire.ResourceRequest, _ error) {
	if len(rows) == 0 {
		return nil, nil
	}
	sizes, err := rpc.Sizes.Call(ctx, m.Client, &structs.None{})
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		ask := wire.ResourceRequest{
			Want:  structs.Want{Priority: int(row.GetPriority().GetPriority()), RequestID: row.GetAllocationRequestId()},
			Place: row.GetResourceName(), Count: int(row.GetNumContainers()), Strict: !row.GetRelaxLocality(),
		}
		// An ask can be cancelled even after the last node that could meet it has gone.
		if ask.Resources, err = round(row.GetCapability(), sizes); err != nil && ask.Count > 0 {
			return nil, err
		}
		if err := refuseLabels(row.GetNodeLabelExpression()); err != nil {
			return nil, err
		}
		asks = append(asks, ask)
	}
	return asks, nil
}

func allotment(news wire.Allotment, master rpc.Credential) (*pb.AllocateResponse, error) {
	reply := &pb.AllocateResponse{
		ResponseId: new(int32(news.ResponseID)), CompletedContainerStatuses: structs.Each(news.Ended, containerStatus),
		Limit: resource(news.Headroom), UpdatedNodes: structs.Each(news.UpdatedNodes, NodeReport), NumClusterNodes: new(int32(news.Nodes)),
	}
	if len(news.Warned) > 0 {
		warned := structs.Each(news.Warned, func(id structs.ContainerID) *pb.PreemptionContainer {
			return &pb.PreemptionContainer{Id: containerID(id)}
		})
		reply.Preempt = &pb.PreemptionMessage{StrictContract: &pb.StrictPreemptionContract{Container: warned}}
	}
	for _, g := range news.Granted {
		start, startErr := containerToken(master.Token, g, master.User)
		login, loginErr := nodeToken(master.Token, g, master.User)
		if err := errors.Join(startErr, loginErr); err != nil {
			return nil, err
		}
		reply.NmTokens = append(reply.NmTokens, &pb.NMToken{NodeId: nodeID(g.Address), Token: login})
		reply.AllocatedContainers = append(reply.AllocatedContainers, &pb.Container{
			Id: containerID(g.ID), NodeId: nodeID(g.Address), NodeHttpAddress: new(NodeAddress(g.Address)), Resource: resource(g.Resources),
			Priority: priority(g.Priority), AllocationRequestId: &g.RequestID, ContainerToken: start,
		})
	}
	return reply, nil
}

package grpcapi

import (
	"context"

	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
	"github.com/muster-cluster/muster/structs/workload"
)

// workloads is the Workloads service.
type workloads struct {
	musterv1.UnimplementedWorkloadsServer
	server *Server
}

func (w workloads) Apply(ctx context.Context, req *musterv1.ApplyRequest) (*musterv1.ApplyResponse, error) {
	file, err := workload.Parse("Text", []byte(req.GetText()))
	if err != nil {
		return nil, err
	}
	applied, err := rpc.Submit.Call(ctx, w.server.cfg.Client, &wire.Submission{Queues: file.Queues, Specs: file.Specs})
	return &musterv1.ApplyResponse{Applied: structs.Each(applied, func(a wire.Applied) *musterv1.Applied {
		return &musterv1.Applied{Kind: string(a.Kind), Name: a.Name, Action: a.Action, Revision: int64(a.Revision)}
	})}, err
}

func (w workloads) Watch(req *musterv1.WatchWorkloadRequest, stream grpc.ServerStreamingServer[musterv1.IndexedWorkloadContainers]) error {
	q := &wire.ContainerQuery{Application: req.GetApplication()}
	return newRead(w.server, req, rpc.Containers, q, func(containers []*structs.Container) *musterv1.IndexedWorkloadContainers {
		return &musterv1.IndexedWorkloadContainers{Containers: structs.Each(containers, workloadContainerToProto)}
	}).watch(stream.Context(), stream.Send)
}

func (w workloads) Claim(ctx context.Context, req *musterv1.ClaimRequest) (*musterv1.ClaimResponse, error) {
	if err := structs.ValidateName("fleet", req.GetFleet()); err != nil {
		return nil, err
	}
	g, err := rpc.MakeClaim(ctx, w.server.cfg.Client, claimFromProto(req))
	if err != nil {
		return nil, err
	}
	peer, _ := structs.SplitClaimID(g.Claim.ID)
	return &musterv1.ClaimResponse{
		ClaimID: g.Claim.ID, Peer: peer, ID: g.Identity.ID, Node: g.Identity.Node, Address: g.Address(),
		Ports: portNumbers(g.Identity.Lease), Until: instantToProto(g.Claim.Until), Game: gameDataToProto(g.GameData),
	}, nil
}

func (w workloads) Release(ctx context.Context, req *musterv1.ReleaseRequest) (*musterv1.ReleaseResponse, error) {
	if err := structs.ValidateName("claim ID", req.GetClaimID()); err != nil {
		return nil, err
	}
	stood, err := rpc.Release.Call(ctx, w.server.cfg.Client, &structs.Named{Name: req.GetClaimID()})
	return &musterv1.ReleaseResponse{Stood: stood}, err
}

// allocator is Agones' allocation service.
type allocator struct {
	agonesalloc.UnimplementedAllocationServiceServer
	client *rpc.Client
}

func (a allocator) Allocate(ctx context.Context, req *agonesalloc.AllocationRequest) (*agonesalloc.AllocationResponse, error) {
	request, err := sdk.AllocationRequest(req)
	if err != nil {
		return nil, err
	}
	g, err := rpc.MakeClaim(ctx, a.client, request)
	if err != nil {
		return nil, err
	}
	return sdk.AllocationResponse(g), nil
}

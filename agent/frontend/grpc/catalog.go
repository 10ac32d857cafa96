package grpcapi

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// catalog is the Catalog service.
type catalog struct {
	musterv1.UnimplementedCatalogServer
	*Server
}

func (c catalog) Register(ctx context.Context, req *musterv1.RegisterRequest) (*musterv1.RegisterResponse, error) {
	if err := c.checkRegistrationScope(req); err != nil {
		return nil, err
	}
	r := &wire.Registration{
		Node: nodeFromProto(req.GetNode()), SkipNodeUpdate: req.GetSkipNodeUpdate(),
		Service: serviceFromProto(req.GetService()), Checks: structs.Each(req.GetChecks(), checkFromProto),
	}
	r.Node.Datacenter = c.cfg.Datacenter
	_, err := rpc.Register.Call(ctx, c.cfg.Client, r)
	return &musterv1.RegisterResponse{}, err
}

func (c catalog) Deregister(ctx context.Context, req *musterv1.DeregisterRequest) (*musterv1.DeregisterResponse, error) {
	if err := c.checkScope(req.GetScope()); err != nil {
		return nil, err
	}
	_, err := rpc.Deregister.Call(ctx, c.cfg.Client,
		&wire.Deregistration{Node: req.GetNode(), ServiceID: req.GetServiceID(), CheckID: req.GetCheckID()})
	return &musterv1.DeregisterResponse{}, err
}

func (c catalog) ListNodes(ctx context.Context, req *musterv1.ListRequest) (*musterv1.IndexedNodes, error) {
	return newRead(c.Server, req, rpc.Nodes, &wire.NodeFilter{NodeMeta: req.GetNodeMeta()}, func(nodes []*structs.Node) *musterv1.IndexedNodes {
		return &musterv1.IndexedNodes{Nodes: structs.Each(nodes, nodeToProto)}
	}).once(ctx)
}

func (c catalog) ListServices(ctx context.Context, req *musterv1.ListRequest) (*musterv1.IndexedServices, error) {
	return newRead(c.Server, req, rpc.Services, &wire.NodeFilter{NodeMeta: req.GetNodeMeta()}, func(tags map[string][]string) *musterv1.IndexedServices {
		return &musterv1.IndexedServices{Services: structs.Each(slices.Sorted(maps.Keys(tags)), func(name string) *musterv1.ServiceSummary {
			return &musterv1.ServiceSummary{Name: name, Tags: tags[name]}
		})}
	}).once(ctx)
}

func (c catalog) NodeServices(ctx context.Context, req *musterv1.NodeRequest) (*musterv1.IndexedNodeServices, error) {
	if err := structs.ValidateName("node", req.GetNode()); err != nil {
		return nil, err
	}
	return newRead(c.Server, req, rpc.NodeServices, &structs.Named{Name: req.GetNode()}, func(n view.NodeServices) *musterv1.IndexedNodeServices {
		return &musterv1.IndexedNodeServices{Node: nodeToProto(n.Node), Services: structs.Each(n.Services, serviceToProto), Checks: structs.Each(n.Checks, checkToProto)}
	}).once(ctx)
}

func (c catalog) ServiceNodes(ctx context.Context, req *musterv1.ServiceRequest) (*musterv1.IndexedCheckServiceNodes, error) {
	return c.instances(req).once(ctx)
}

func (c catalog) Watch(req *musterv1.ServiceRequest, stream grpc.ServerStreamingServer[musterv1.IndexedCheckServiceNodes]) error {
	return c.instances(req).watch(stream.Context(), stream.Send)
}

func (c catalog) instances(req *musterv1.ServiceRequest) read[*musterv1.IndexedCheckServiceNodes] {
	q := &wire.ServiceQuery{Service: req.GetService(), Tags: req.GetTags(), NodeMeta: req.GetNodeMeta(), Passing: req.GetPassing()}
	return newRead(c.Server, req, rpc.Instances, q, func(instances []view.CheckServiceNode) *musterv1.IndexedCheckServiceNodes {
		return &musterv1.IndexedCheckServiceNodes{Nodes: structs.Each(instances, instanceToProto)}
	})
}

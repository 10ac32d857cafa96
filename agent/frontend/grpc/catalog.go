package grpcapi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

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

// checkScope refuses, by name, a place that muster does not serve.
func (s *Server) checkScope(scope *musterv1.Scope) error {
	return cmp.Or(
		structs.ValidateDatacenter(scope.GetDatacenter(), s.cfg.Datacenter),
		structs.Tenancy{Namespace: scope.GetNamespace(), Partition: scope.GetPartition(), PeerName: scope.GetPeerName()}.Validate(),
	)
}

// checkRegistrationScope does so for each record, since each names its own place.
func (s *Server) checkRegistrationScope(req *musterv1.RegisterRequest) error {
	checkRecord := func(meta *musterv1.EnterpriseMeta, peer string) error {
		return s.checkScope(&musterv1.Scope{Namespace: meta.GetNamespace(), Partition: meta.GetPartition(), PeerName: peer})
	}
	node, service := req.GetNode(), req.GetService()
	err := cmp.Or(
		s.checkScope(&musterv1.Scope{Datacenter: node.GetDatacenter(), Partition: node.GetPartition(), PeerName: node.GetPeerName()}),
		checkRecord(service.GetEnterpriseMeta(), service.GetPeerName()),
	)
	for _, check := range req.GetChecks() {
		err = cmp.Or(err, checkRecord(check.GetEnterpriseMeta(), check.GetPeerName()))
	}
	return err
}

// checkKnown refuses a request with a field or an enum's value that this build lacks, which would
// otherwise be lost, or turn a narrow selection into a wide one.
func checkKnown(req proto.Message) error {
	return protorange.Range(req.ProtoReflect(), func(path protopath.Values) error {
		switch last := path.Index(-1); value := last.Value.Interface().(type) {
		case protoreflect.Message:
			if len(value.GetUnknown()) > 0 {
				number, _, _ := protowire.ConsumeTag(value.GetUnknown())
				return structs.Errorf(structs.Invalid, "field %d of %s is not one that this version of muster knows; leave it out",
					number, value.Descriptor().Name())
			}
		case protoreflect.EnumNumber:
			if field := last.Step.FieldDescriptor(); field != nil && field.Enum().Values().ByNumber(value) == nil {
				values := field.Enum().Values()
				names := make([]string, values.Len())
				for i := range names {
					names[i] = string(values.Get(i).Name())
				}
				return structs.Errorf(structs.Invalid, "%s %d is not known; use one of %s", strings.ToLower(string(field.Name())), value, strings.Join(names, ", "))
			}
		}
		return nil
	})
}

package grpcapi

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-cluster/muster/agent/cache"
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
	q := &wire.NodeFilter{NodeMeta: req.GetNodeMeta()}
	return newCatalogRead(ctx, c.Server, req, rpc.Nodes, q, &q.Peer, func(nodes []*structs.Node) *musterv1.IndexedNodes {
		return &musterv1.IndexedNodes{Nodes: structs.Each(nodes, nodeToProto)}
	}).once(ctx)
}

func (c catalog) ListServices(ctx context.Context, req *musterv1.ListRequest) (*musterv1.IndexedServices, error) {
	q := &wire.NodeFilter{NodeMeta: req.GetNodeMeta()}
	return newCatalogRead(ctx, c.Server, req, rpc.Services, q, &q.Peer, func(tags map[string][]string) *musterv1.IndexedServices {
		return &musterv1.IndexedServices{Services: structs.Each(slices.Sorted(maps.Keys(tags)), func(name string) *musterv1.ServiceSummary {
			return &musterv1.ServiceSummary{Name: name, Tags: tags[name]}
		})}
	}).once(ctx)
}

func (c catalog) NodeServices(ctx context.Context, req *musterv1.NodeRequest) (*musterv1.IndexedNodeServices, error) {
	if err := structs.ValidateName("node", req.GetNode()); err != nil {
		return nil, err
	}
	q := &wire.NodeQuery{Name: req.GetNode()}
	return newCatalogRead(ctx, c.Server, req, rpc.NodeServices, q, &q.Peer, func(n view.NodeServices) *musterv1.IndexedNodeServices {
		return &musterv1.IndexedNodeServices{Node: nodeToProto(n.Node), Services: structs.Each(n.Services, serviceToProto), Checks: structs.Each(n.Checks, checkToProto)}
	}).once(ctx)
}

func (c catalog) ServiceNodes(ctx context.Context, req *musterv1.ServiceRequest) (*musterv1.IndexedCheckServiceNodes, error) {
	return c.instances(ctx, req).once(ctx)
}

func (c catalog) Watch(req *musterv1.ServiceRequest, stream grpc.ServerStreamingServer[musterv1.IndexedCheckServiceNodes]) error {
	return c.instances(stream.Context(), req).watch(stream.Context(), stream.Send)
}

func (c catalog) instances(ctx context.Context, req *musterv1.ServiceRequest) read[*musterv1.IndexedCheckServiceNodes] {
	q := &wire.ServiceQuery{Service: req.GetService(), Tags: req.GetTags(), NodeMeta: req.GetNodeMeta(), Passing: req.GetPassing()}
	return newCatalogRead(ctx, c.Server, req, rpc.Instances, q, &q.Peer, func(instances []view.CheckServiceNode) *musterv1.IndexedCheckServiceNodes {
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

const (
	// indexField is the number of Index in the reply to every read.
	indexField = 1
	// watchPause separates a watch's tries while there is no leader.
	watchPause = 100 * time.Millisecond
)

var consistencies = map[musterv1.Consistency]rpc.Consistency{
	musterv1.Consistency_CONSISTENCY_DEFAULT:    rpc.Default,
	musterv1.Consistency_CONSISTENCY_CONSISTENT: rpc.Consistent,
	musterv1.Consistency_CONSISTENCY_STALE:      rpc.Stale,
}

type readRequest interface {
	GetOptions() *musterv1.ReadOptions
	GetScope() *musterv1.Scope
}

type indexed interface {
	proto.Message
	GetIndex() uint64
}

// read is a query whose reply is an M. The reply is encoded once for all who ask.
type read[M indexed] struct {
	server *Server
	query  cache.Query[[]byte]
	opts   rpc.Options
	// refused is why the request cannot be served.
	refused error
}

// newRead keys the query by its reply's type, so no two methods may convert to the same.
func newRead[Q, R any, M indexed](s *Server, req readRequest, method rpc.Read[Q, R], q *Q, convert func(R) M) read[M] {
	var none M
	key, err := structs.Stored.Marshal(q)
	r := read[M]{server: s, refused: err}
	r.query = cache.NewQuery(string(proto.MessageName(none))+"/"+string(key), s.cfg.Client, method, q,
		func(result R) ([]byte, error) { return proto.Marshal(convert(result)) })
	if r.refused == nil {
		r.opts, r.refused = s.readOptions(req)
	}
	return r
}

// newCatalogRead is newRead for a query that a peer's exports can answer. It sets q's peer from the scope.
func newCatalogRead[Q, R any, M indexed](ctx context.Context, s *Server, req readRequest, method rpc.Read[Q, R], q *Q, peer *string, convert func(R) M) read[M] {
	scope := req.GetScope()
	if *peer = scope.GetPeerName(); *peer != "" {
		scope = &musterv1.Scope{Datacenter: scope.Datacenter, Namespace: scope.Namespace, Partition: scope.Partition}
	} else if structs.ValidateDatacenter(scope.GetDatacenter(), s.cfg.Datacenter) != nil {
		peers, _, err := rpc.PeerDatacenters.Call(ctx, s.cfg.Client, &structs.None{}, rpc.Options{Consistency: consistencies[req.GetOptions().GetConsistency()]})
		if err == nil {
			*peer, err = peers.Find(scope.Datacenter)
		}
		if scope = (&musterv1.Scope{Namespace: scope.Namespace, Partition: scope.Partition}); err != nil {
			return read[M]{refused: err}
		}
	}
	return newRead(s, &musterv1.ListRequest{Options: req.GetOptions(), Scope: scope}, method, q, convert)
}

func (s *Server) readOptions(req readRequest) (rpc.Options, error) {
	opts := req.GetOptions()
	wait := opts.GetWait().AsDuration()
	if wait < 0 {
		return rpc.Options{}, structs.Errorf(structs.Invalid, "Wait is %s; give a positive duration, or none for %s", wait, rpc.DefaultWait)
	}
	return rpc.Options{Consistency: consistencies[opts.GetConsistency()], After: opts.GetIndex(), Wait: min(wait, rpc.MaxWait)}, s.checkScope(req.GetScope())
}

func (r read[M]) once(ctx context.Context) (none M, _ error) {
	if r.refused != nil {
		return none, r.refused
	}
	reply, err := r.server.replies.Get(ctx, r.query, r.opts)
	if err != nil {
		return none, err
	}
	return r.message(reply), grpc.SetHeader(ctx, metadata.Pairs(
		"muster-known-leader", strconv.FormatBool(reply.KnownLeader),
		"muster-last-contact-ms", strconv.FormatInt(reply.LastContact.Milliseconds(), 10),
	))
}

// watch sends each new result until ctx ends. Only a caller that has had no answer
// is told of an outage; for one that has, the last result stays the best there is.
func (r read[M]) watch(ctx context.Context, send func(M) error) error {
	if r.refused != nil {
		return r.refused
	}
	// Invariant: the caller has the result at known, whose Epoch is 0 until a server has answered.
	known := rpc.Meta{Index: r.opts.After}
	for opts := (rpc.Options{Consistency: r.opts.Consistency}); ; {
		reply, err := r.server.replies.Get(ctx, r.query, opts)
		if known.Epoch != 0 && structs.CodeOf(err) == structs.Unavailable {
			if !rpc.Sleep(ctx, watchPause) {
				return ctx.Err()
			}
			opts.After = 0 // the servers may come back with another history
			continue
		} else if err != nil {
			return err
		}
		if reply.Index > known.Index || known.Epoch != 0 && known.Epoch != reply.Epoch {
			if err := send(r.message(reply)); err != nil {
				return err
			}
			known.Index = reply.Index
		}
		known.Epoch, opts.After = reply.Epoch, known.Index
	}
}

// message wraps the shared bytes as unknown fields, which protobuf sends as they are.
func (read[M]) message(reply *cache.Reply[[]byte]) M {
	var none M
	m := none.ProtoReflect().New()
	m.Set(m.Descriptor().Fields().ByNumber(indexField), protoreflect.ValueOfUint64(reply.Index))
	m.SetUnknown(reply.Value)
	return m.Interface().(M)
}

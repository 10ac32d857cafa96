package grpcapi

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
)

func newServer(t *testing.T) *Server {
	return New(Config{Room: cache.NewRoom(), Datacenter: servertest.Datacenter, Client: servertest.Start(t).Client, Logger: servertest.Logger(t)})
}

// connect serves on a new listener, and returns a connection to it and a way to stop serving.
func connect(t *testing.T, s *Server) (*grpc.ClientConn, func()) {
	t.Helper()
	listener := testutil.Listen(t)
	stop := servertest.Run(t, func(ctx context.Context) error { return s.Serve(ctx, listener) })
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
	t.Cleanup(func() { conn.Close() })
	return conn, stop
}

func newClient(t *testing.T) musterv1.CatalogClient {
	conn, _ := connect(t, newServer(t))
	return musterv1.NewCatalogClient(conn)
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		testutil.Must(t, err)
		return value
	}
}

func instance(node, service, status string, tags ...string) *musterv1.RegisterRequest {
	return &musterv1.RegisterRequest{
		Node:    &musterv1.Node{Node: node, Address: "192.0.2.1", Meta: map[string]string{"name": node}},
		Service: &musterv1.NodeService{Service: service, Port: 80, Tags: tags},
		Checks:  []*musterv1.HealthCheck{{Name: service, ServiceID: service, Status: status}},
	}
}

func expectNodes(t *testing.T, got *musterv1.IndexedCheckServiceNodes, want ...string) {
	t.Helper()
	if names := structs.Each(got.Nodes, func(i *musterv1.CheckServiceNode) string { return i.Node.Node }); !slices.Equal(names, want) || got.Index == 0 {
		t.Errorf("got instances on %q at index %d, want them on %q", names, got.Index, want)
	}
}

func TestWritesAndReads(t *testing.T) {
	ctx, client := t.Context(), newClient(t)
	must(client.Register(ctx, instance("a", "web", "passing", "blue")))(t)
	must(client.Register(ctx, instance("b", "web", "warning", "green")))(t)

	for consistency := range consistencies {
		var header metadata.MD
		req := &musterv1.ServiceRequest{Service: "web", Options: &musterv1.ReadOptions{Consistency: consistency}}
		expectNodes(t, must(client.ServiceNodes(ctx, req, grpc.Header(&header)))(t), "a", "b")
		if !slices.Equal(header.Get("muster-known-leader"), []string{"true"}) {
			t.Errorf("%s: header is %v", consistency, header)
		}
	}
	onB := map[string]string{"name": "b"}
	expectNodes(t, must(client.ServiceNodes(ctx, &musterv1.ServiceRequest{Service: "web", Passing: true}))(t), "a")
	expectNodes(t, must(client.ServiceNodes(ctx, &musterv1.ServiceRequest{Service: "web", Tags: []string{"GREEN"}}))(t), "b")
	expectNodes(t, must(client.ServiceNodes(ctx, &musterv1.ServiceRequest{Service: "web", NodeMeta: onB}))(t), "b")
	expectNodes(t, must(client.ServiceNodes(ctx, &musterv1.ServiceRequest{Service: "none"}))(t))

	nodes := must(client.ListNodes(ctx, &musterv1.ListRequest{NodeMeta: onB}))(t).Nodes
	if len(nodes) != 1 || nodes[0].Node != "b" || nodes[0].Datacenter != servertest.Datacenter || nodes[0].RaftIndex.CreateIndex == 0 {
		t.Errorf("ListNodes = %v", nodes)
	}
	summary := func(s *musterv1.ServiceSummary) string { return s.Name + ":" + strings.Join(s.Tags, ",") }
	if got := structs.Each(must(client.ListServices(ctx, &musterv1.ListRequest{}))(t).Services, summary); !slices.Equal(got, []string{"consul:", "web:blue,green"}) {
		t.Errorf("ListServices = %q", got)
	}

	expectOnA := func(node bool, services, checks int) {
		t.Helper()
		got := must(client.NodeServices(ctx, &musterv1.NodeRequest{Node: "a"}))(t)
		if (got.Node != nil) != node || len(got.Services) != services || len(got.Checks) != checks || got.Index == 0 {
			t.Errorf("NodeServices = %v", got)
		}
	}
	expectOnA(true, 1, 1)
	must(client.Deregister(ctx, &musterv1.DeregisterRequest{Node: "a", CheckID: "web"}))(t)
	expectOnA(true, 1, 0)
	must(client.Deregister(ctx, &musterv1.DeregisterRequest{Node: "a", ServiceID: "web"}))(t)
	expectOnA(true, 0, 0)
	must(client.Deregister(ctx, &musterv1.DeregisterRequest{Node: "a"}))(t)
	expectOnA(false, 0, 0)
}

func TestBlockingRead(t *testing.T) {
	ctx, client := t.Context(), newClient(t)
	must(client.Register(ctx, instance("a", "web", "passing")))(t)
	index := must(client.ServiceNodes(ctx, &musterv1.ServiceRequest{Service: "web"}))(t).Index
	after := func(wait time.Duration) *musterv1.ServiceRequest {
		return &musterv1.ServiceRequest{Service: "web", Options: &musterv1.ReadOptions{Index: index, Wait: durationpb.New(wait)}}
	}
	woken := make(chan func(*testing.T) *musterv1.IndexedCheckServiceNodes, 1)
	go func() { woken <- must(client.ServiceNodes(ctx, after(time.Minute))) }()

	must(client.Register(ctx, instance("b", "db", "passing")))(t)
	if got := must(client.ServiceNodes(ctx, after(20*time.Millisecond)))(t); got.Index != index || len(got.Nodes) != 1 {
		t.Errorf("a wait that ran out gave %v, want the instance at index %d", got, index)
	}
	must(client.Register(ctx, instance("b", "web", "passing")))(t)
	expectNodes(t, (<-woken)(t), "a", "b")
}

func TestRefusals(t *testing.T) {
	ctx, client := t.Context(), newClient(t)
	register := func(change func(*musterv1.RegisterRequest)) error {
		req := instance("a", "web", "passing")
		change(req)
		return failure(client.Register(ctx, req))
	}
	read := func(opts *musterv1.ReadOptions) error {
		return failure(client.ListNodes(ctx, &musterv1.ListRequest{Options: opts}))
	}
	narrow := &musterv1.DeregisterRequest{Node: servertest.Node}
	narrow.ProtoReflect().SetUnknown(text(9, "only this"))
	for want, err := range map[string]error{
		`partition "p1"`: register(func(r *musterv1.RegisterRequest) { r.Node.Partition = "p1" }),
		`peer "p2"`:      register(func(r *musterv1.RegisterRequest) { r.Node.PeerName = "p2" }),
		`peer "p3"`:      register(func(r *musterv1.RegisterRequest) { r.Service.PeerName = "p3" }),
		`partition "p4"`: register(func(r *musterv1.RegisterRequest) {
			r.Service.EnterpriseMeta = &musterv1.EnterpriseMeta{Partition: "p4"}
		}),
		`namespace "p5"`: register(func(r *musterv1.RegisterRequest) {
			r.Checks[0].EnterpriseMeta = &musterv1.EnterpriseMeta{Namespace: "p5"}
		}),
		`datacenter "p6"`: register(func(r *musterv1.RegisterRequest) { r.Node.Datacenter = "p6" }),
		`partition "p7"`:  failure(client.Deregister(ctx, &musterv1.DeregisterRequest{Node: "a", Scope: &musterv1.Scope{Partition: "p7"}})),
		`datacenter "d8"`: failure(client.ListServices(ctx, &musterv1.ListRequest{Scope: &musterv1.Scope{Datacenter: "d8"}})),
		`namespace "n9"`:  failure(must(client.Watch(ctx, &musterv1.ServiceRequest{Service: "web", Scope: &musterv1.Scope{PeerName: "p9", Namespace: "n9"}}))(t).Recv()),

		"field 15 of HealthCheck":      register(func(r *musterv1.RegisterRequest) { r.Checks[0].ProtoReflect().SetUnknown(text(15, "10s")) }),
		"field 9 of DeregisterRequest": failure(client.Deregister(ctx, narrow)),
		"port 70000":                   register(func(r *musterv1.RegisterRequest) { r.Service.Port = 70000 }),
		"provide node":                 failure(client.Register(ctx, &musterv1.RegisterRequest{})),
		"Must provide node":            failure(client.NodeServices(ctx, &musterv1.NodeRequest{})),
		"provide service name":         failure(must(client.Watch(ctx, &musterv1.ServiceRequest{}))(t).Recv()),
		"consistency 7":                read(&musterv1.ReadOptions{Consistency: 7}),
		"Wait is -1s":                  read(&musterv1.ReadOptions{Wait: durationpb.New(-time.Second)}),
	} {
		if status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want InvalidArgument with %q", err, want)
		}
	}
	if nodes := must(client.ListNodes(ctx, &musterv1.ListRequest{}))(t).Nodes; len(nodes) != 1 || nodes[0].Node != servertest.Node {
		t.Errorf("refused writes left %v", nodes)
	}
	if err := register(func(r *musterv1.RegisterRequest) { r.Node.Partition, r.Node.Datacenter = "default", "DC1" }); err != nil {
		t.Errorf("the default place was refused: %v", err)
	}
}

func failure[T any](_ T, err error) error { return err }

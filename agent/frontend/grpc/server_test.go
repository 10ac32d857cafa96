package grpcapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestHealthAndReflection(t *testing.T) {
	conn, _ := connect(t, newServer(t))
	for _, service := range []string{"", "muster.v1.Catalog"} {
		reply := must(grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service}))(t)
		if reply.Status != grpc_health_v1.HealthCheckResponse_SERVING {
			t.Errorf("service %q is %s", service, reply.Status)
		}
	}
	stream := must(grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context()))(t)
	if err := stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "muster.v1.Catalog.Watch"},
	}); err != nil {
		t.Fatal(err)
	}
	if reply := must(stream.Recv())(t); len(reply.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("reflection answered %v", reply)
	}
}

func TestListenersStopSeparately(t *testing.T) {
	s, req := newServer(t), &musterv1.ServiceRequest{Service: "web"}
	first, stopFirst := connect(t, s)
	second, _ := connect(t, s)
	ended := must(musterv1.NewCatalogClient(first).Watch(t.Context(), req))(t)
	kept := must(musterv1.NewCatalogClient(second).Watch(t.Context(), req))(t)
	expectNodes(t, must(ended.Recv())(t))
	expectNodes(t, must(kept.Recv())(t))

	stopFirst()
	if _, err := ended.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the stopped listener's watch ended with %v, want Unavailable", err)
	}
	must(musterv1.NewCatalogClient(second).Register(t.Context(), instance("a", "web", "passing")))(t)
	expectNodes(t, must(kept.Recv())(t), "a")
}

func TestStatus(t *testing.T) {
	s := New(Config{Logger: slog.New(slog.DiscardHandler)})
	for want, err := range map[codes.Code]error{
		codes.OK:                 nil,
		codes.FailedPrecondition: fmt.Errorf("wrapped: %w", structs.Errorf(structs.Conflict, "taken")),
		codes.InvalidArgument:    &structs.FieldError{Path: []string{"cpu"}, Message: "negative"},
		codes.DeadlineExceeded:   context.DeadlineExceeded,
		codes.Unimplemented:      status.Error(codes.Unimplemented, "already a status"),
		codes.Internal:           errors.New("of no kind"),
	} {
		if got := s.status("/method", err); status.Code(got) != want {
			t.Errorf("status(%v) = %v, want %s", err, got, want)
		}
	}
}

func TestWatch(t *testing.T) {
	ctx, client := t.Context(), newClient(t)
	watch := must(client.Watch(ctx, &musterv1.ServiceRequest{Service: "web", Passing: true}))(t)
	expectNodes(t, must(watch.Recv())(t))

	must(client.Register(ctx, instance("a", "web", "passing")))(t)
	seen := must(watch.Recv())(t)
	expectNodes(t, seen, "a")
	resumed := must(client.Watch(ctx, &musterv1.ServiceRequest{Service: "web", Options: &musterv1.ReadOptions{Index: seen.Index}}))(t)

	must(client.Register(ctx, instance("a", "web", "passing")))(t)
	must(client.Register(ctx, instance("b", "db", "passing")))(t)
	must(client.Register(ctx, instance("b", "web", "passing")))(t)
	expectNodes(t, must(watch.Recv())(t), "a", "b")
	expectNodes(t, must(resumed.Recv())(t), "a", "b")

	must(client.Register(ctx, instance("a", "web", "critical")))(t)
	expectNodes(t, must(watch.Recv())(t), "b")
	must(client.Deregister(ctx, &musterv1.DeregisterRequest{Node: "b"}))(t)
	expectNodes(t, must(watch.Recv())(t))
}

// The second cluster's indexes are lower than the first's, as when a -dev server restarts.
func TestWatchOutlivesItsServers(t *testing.T) {
	t.Parallel()
	first, second := servertest.Start(t), servertest.Start(t)
	add := func(cluster *servertest.Server, node string) {
		cluster.Register(t, wire.Registration{Node: structs.Node{Node: node, Address: "192.0.2.1"}, Service: &structs.NodeService{Service: "web"}})
	}
	add(first, "a")
	add(first, "b")
	add(second, "c")
	var servers atomic.Pointer[[]string]
	servers.Store(&[]string{first.Address})
	upstream := rpc.NewClient(func() []string { return *servers.Load() })
	t.Cleanup(upstream.Close)
	conn, _ := connect(t, New(Config{Room: cache.NewRoom(), Client: upstream, Logger: servertest.Logger(t)}))
	client, req := musterv1.NewCatalogClient(conn), &musterv1.ServiceRequest{Service: "web"}

	watch := must(client.Watch(t.Context(), req))(t)
	expectNodes(t, must(watch.Recv())(t), "a", "b")
	first.Stop()
	// By the time a new watch is refused, the old one has been told the same.
	if _, err := must(client.Watch(t.Context(), req))(t).Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("a watch that never had an answer ended with %v, want Unavailable", err)
	}
	servers.Store(&[]string{second.Address})
	expectNodes(t, must(watch.Recv())(t), "c")
	add(second, "d")
	expectNodes(t, must(watch.Recv())(t), "c", "d")
}

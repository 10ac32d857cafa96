package grpcapi

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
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

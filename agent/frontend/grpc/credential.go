package grpcapi

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/rpc"
)

// withCredential returns the context whose calls are made for the gRPC caller.
func (s *Server) withCredential(ctx context.Context) context.Context {
	header := func(name string) string { return cmp.Or(metadata.ValueFromIncomingContext(ctx, name)...) }
	credential := rpc.Credential{Token: header("x-consul-token"), User: header("x-muster-user")}
	if scheme, token, _ := strings.Cut(header("authorization"), " "); credential.Token == "" && strings.EqualFold(scheme, "Bearer") {
		credential.Token = strings.TrimSpace(token)
	}
	if from, ok := peer.FromContext(ctx); ok {
		credential.Loopback = rpc.IsLoopback(from.Addr.String())
		if s.cfg.DefaultToken != nil {
			credential = credential.Or(s.cfg.DefaultToken(from.LocalAddr, from.Addr.String()))
		}
	}
	return rpc.WithCredential(ctx, credential)
}

// checkedStream has its caller's credential, and takes only requests that it knows in full.
type checkedStream struct {
	grpc.ServerStream
	server *Server
}

func (s checkedStream) Context() context.Context {
	return s.server.withCredential(s.ServerStream.Context())
}

func (s checkedStream) RecvMsg(into any) error {
	if err := s.ServerStream.RecvMsg(into); err != nil {
		return err
	}
	return checkKnown(into.(proto.Message))
}

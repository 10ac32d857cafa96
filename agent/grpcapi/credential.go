package grpcapi

import (
	"cmp"
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/muster-cluster/muster/rpc"
)

// withCredential returns the context whose calls are made for the gRPC caller.
func withCredential(ctx context.Context) context.Context {
	header := func(name string) string { return cmp.Or(metadata.ValueFromIncomingContext(ctx, name)...) }
	credential := rpc.Credential{Token: header("x-consul-token"), User: header("x-muster-user")}
	if scheme, token, _ := strings.Cut(header("authorization"), " "); credential.Token == "" && strings.EqualFold(scheme, "Bearer") {
		credential.Token = strings.TrimSpace(token)
	}
	if from, ok := peer.FromContext(ctx); ok {
		credential.Loopback = rpc.IsLoopback(from.Addr.String())
	}
	return rpc.WithCredential(ctx, credential)
}

type streamWithCredential struct{ grpc.ServerStream }

func (s streamWithCredential) Context() context.Context {
	return withCredential(s.ServerStream.Context())
}

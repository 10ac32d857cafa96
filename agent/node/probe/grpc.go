package probe

import (
	"context"
	"crypto/tls"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/structs"
)

// GRPC passes if the standard health service says SERVING.
type GRPC struct {
	// Target is HOST:PORT for the whole server, or HOST:PORT/SERVICE.
	Target string
	// TLS is nil for plain text.
	TLS  *tls.Config
	Dial Dialer
}

// Try implements Probe.
func (p GRPC) Try(ctx context.Context) Result {
	action, transport := "gRPC check "+p.Target, insecure.NewCredentials()
	if p.TLS != nil {
		transport = credentials.NewTLS(p.TLS)
	}
	address, service, _ := strings.Cut(p.Target, "/")
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(transport),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return p.Dial.dial(ctx, address, nil) }))
	if err != nil {
		return failure(action, err)
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: service})
	switch {
	case err != nil:
		result := newResult(structs.Critical, action, status.Code(err).String())
		result.Detail = structs.TrimOutput(status.Convert(err).Message())
		return result
	case reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING:
		return newResult(structs.Critical, action, reply.GetStatus().String())
	}
	return newResult(structs.Passing, action, "success")
}

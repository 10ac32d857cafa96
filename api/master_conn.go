package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"os"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/muster-cluster/muster/structs"
)

// DefaultGRPCAddress is where an agent serves gRPC unless it is told otherwise.
const DefaultGRPCAddress = "127.0.0.1:8502"

const (
	// masterRetryLimit is how long a master's call is retried. By default the leader waits as long for it.
	masterRetryLimit = 10 * time.Minute
	maxRetryPause    = 2 * time.Second
	// callTimeout ends one try at an agent that has hung.
	callTimeout = time.Minute
)

// GRPCConfig says how to reach an agent's gRPC API, and as whom.
type GRPCConfig struct {
	Address string
	// Token and User are as in Config.
	Token, User string
	// TLS is needed for port 8501.
	TLS *tls.Config
}

// MasterConfigFromEnv reads what muster gives a master: MUSTER_GRPC_ADDR and MUSTER_MASTER_TOKEN.
func MasterConfigFromEnv() GRPCConfig {
	return GRPCConfig{Address: os.Getenv(structs.EnvGRPCAddress), Token: os.Getenv(structs.EnvMasterToken)}
}

// Dial returns a connection for the clients in package musterv1. The caller closes it.
func (cfg GRPCConfig) Dial() (*grpc.ClientConn, error) {
	transport, reconnect := insecure.NewCredentials(), grpcbackoff.DefaultConfig
	if cfg.TLS != nil {
		transport = credentials.NewTLS(cfg.TLS)
	}
	reconnect.MaxDelay = maxRetryPause
	return grpc.NewClient(cmp.Or(cfg.Address, DefaultGRPCAddress),
		grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: callTimeout}),
		grpc.WithPerRPCCredentials(callHeaders{"authorization": "Bearer " + cfg.Token, "x-muster-user": cfg.User}))
}

type callHeaders map[string]string

func (h callHeaders) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}

func (callHeaders) RequireTransportSecurity() bool { return false }

// persist makes a call until the leader answers it. repeated says that an earlier try may have taken effect.
func persist[Q, R any](ctx context.Context, call func(context.Context, Q, ...grpc.CallOption) (R, error), req Q) (reply R, repeated bool, err error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: maxRetryPause / 32, MaxInterval: maxRetryPause, Multiplier: 2}
	for giveUp := time.Now().Add(masterRetryLimit); ; repeated = true {
		try, cancel := context.WithTimeout(ctx, callTimeout)
		reply, err = call(try, req)
		cancel()
		code := status.Code(err)
		if code != codes.Unavailable && code != codes.DeadlineExceeded || time.Now().After(giveUp) || pause(ctx, pauses.NextBackOff()) != nil {
			return reply, repeated, err
		}
	}
}

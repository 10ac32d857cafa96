package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/muster-cluster/muster/rpc/carriersdk"
)

// standing is what the cluster wants of the game.
type standing struct {
	claimed, notInService bool
}

type sdkClient struct {
	carriersdk.SDKClient
	conn *grpc.ClientConn
}

func dialSDK() (sdkClient, error) {
	conn, err := grpc.NewClient("127.0.0.1:"+cmp.Or(os.Getenv("CARRIER_SDK_GRPC_PORT"), "9020"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	return sdkClient{SDKClient: carriersdk.NewSDKClient(conn), conn: conn}, err
}

// announce sets the labels first, so that no matchmaker finds the game ready without them.
func (c sdkClient) announce(ctx context.Context, version, level string) error {
	for _, label := range []*carriersdk.KeyValue{{Key: "version", Value: version}, {Key: "map", Value: level}} {
		if _, err := c.SetLabel(ctx, label); err != nil {
			return c.explain(err)
		}
	}
	return c.open(ctx, "loaded")
}

func (c sdkClient) open(ctx context.Context, gate string) error {
	_, err := c.SetCondition(ctx, &carriersdk.KeyValue{Key: gate, Value: "True"})
	return c.explain(err)
}

func (c sdkClient) watch(ctx context.Context, updates chan<- standing) error {
	stream, err := c.WatchGameServer(ctx, &carriersdk.Empty{})
	if err != nil {
		return c.explain(err)
	}
	for {
		g, err := stream.Recv()
		if err != nil {
			return c.explain(err)
		}
		select {
		case updates <- standingOf(g):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func standingOf(g *carriersdk.GameServer) standing {
	return standing{
		claimed: g.GetObjectMeta().GetAnnotations()["muster/claim"] != "",
		notInService: slices.ContainsFunc(g.GetSpec().GetConstraints(), func(c *carriersdk.Constraint) bool {
			return c.Type == "NotInService" && c.Effective
		}),
	}
}

func (c sdkClient) explain(err error) error {
	if err != nil {
		return fmt.Errorf("call the SDK at %s, which `muster sdk local` serves outside a cluster: %w", c.conn.Target(), err)
	}
	return nil
}

package sdk

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"

	"github.com/muster-cluster/muster/rpc/agonessdk"
	"github.com/muster-cluster/muster/structs"
)

// Agones holds keys and labels' values to Kubernetes' rules.
const (
	agonesName     = `[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?`
	agonesNameRule = "use up to 63 letters and digits, with '-', '_' or '.' between them"
)

var (
	agonesKey   = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?/)?` + agonesName + `$`)
	agonesValue = regexp.MustCompile(`^(` + agonesName + `)?$`)
)

type agones struct {
	agonessdk.UnimplementedSDKServer
}

func agonesRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("POST /ready", route(fieldNames, agones{}.Ready))
	mux.Handle("POST /allocate", route(fieldNames, agones{}.Allocate))
	mux.Handle("POST /reserve", route(fieldNames, agones{}.Reserve))
	mux.Handle("POST /shutdown", route(fieldNames, agones{}.Shutdown))
	mux.Handle("POST /health", route(fieldNames, func(ctx context.Context, in *agonessdk.Empty) (*agonessdk.Empty, error) {
		gameOf(ctx).Heartbeat()
		return in, nil
	}))
	mux.Handle("GET /gameserver", route(fieldNames, agones{}.GetGameServer))
	mux.Handle("GET /watch/gameserver", watchRoute(fieldNames, agonesView))
	mux.Handle("PUT /metadata/label", route(fieldNames, agones{}.SetLabel))
	mux.Handle("PUT /metadata/annotation", route(fieldNames, agones{}.SetAnnotation))
	beta{}.addRoutes(mux)
	alpha{}.addRoutes(mux)
	return mux
}

func (agones) Ready(ctx context.Context, _ *agonessdk.Empty) (*agonessdk.Empty, error) {
	return &agonessdk.Empty{}, update(ctx, always((*structs.GameServer).MarkReady))
}

func (agones) Allocate(ctx context.Context, _ *agonessdk.Empty) (*agonessdk.Empty, error) {
	return &agonessdk.Empty{}, update(ctx, always((*structs.GameServer).Allocate))
}

func (agones) Shutdown(ctx context.Context, _ *agonessdk.Empty) (*agonessdk.Empty, error) {
	return &agonessdk.Empty{}, update(ctx, always((*structs.GameServer).Shutdown))
}

func (agones) Reserve(ctx context.Context, in *agonessdk.Duration) (*agonessdk.Empty, error) {
	// To Agones, less than 0 also means no limit. The upper bound only keeps a number that Reserve refuses from overflowing.
	seconds := min(max(structs.Duration(in.Seconds), 0), structs.MaxDuration/structs.Second+1)
	return &agonessdk.Empty{}, update(ctx, func(g *structs.GameServer, now structs.Time) error {
		return g.Reserve(seconds*structs.Second, now)
	})
}

func (agones) Health(stream agonessdk.SDK_HealthServer) error {
	for {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			return stream.SendAndClose(&agonessdk.Empty{})
		} else if err != nil {
			return err
		}
		gameOf(stream.Context()).Heartbeat()
	}
}

func (agones) GetGameServer(ctx context.Context, _ *agonessdk.Empty) (*agonessdk.GameServer, error) {
	return agonesView(current(ctx)), nil
}

func (agones) WatchGameServer(_ *agonessdk.Empty, stream agonessdk.SDK_WatchGameServerServer) error {
	return watch(stream.Context(), func(g *structs.GameServer) error { return stream.Send(agonesView(g)) })
}

func (agones) SetLabel(ctx context.Context, in *agonessdk.KeyValue) (*agonessdk.Empty, error) {
	if !agonesValue.MatchString(in.Value) {
		return nil, structs.Errorf(structs.Invalid, "%.80q cannot be the value of a label; %s, or set an annotation", in.Value, agonesNameRule)
	}
	return setAgonesKey(ctx, in, (*structs.GameServer).SetLabel)
}

func (agones) SetAnnotation(ctx context.Context, in *agonessdk.KeyValue) (*agonessdk.Empty, error) {
	return setAgonesKey(ctx, in, (*structs.GameServer).SetAnnotation)
}

func setAgonesKey(ctx context.Context, in *agonessdk.KeyValue, set func(g *structs.GameServer, key, value string)) (*agonessdk.Empty, error) {
	if !agonesKey.MatchString(in.Key) {
		return nil, structs.Errorf(structs.Invalid, "%.80q cannot be a key; %s", in.Key, agonesNameRule)
	}
	return &agonessdk.Empty{}, update(ctx, always(func(g *structs.GameServer, _ structs.Time) {
		set(g, structs.AgonesKeyPrefix+in.Key, in.Value)
	}))
}

package sdk

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/muster-cluster/muster/rpc/carriersdk"
	"github.com/muster-cluster/muster/structs"
)

var carrierStates = map[structs.GameState]string{
	structs.GameStarting: "Starting", structs.GameRunning: "Running", structs.GameReady: "Running",
	structs.GameReserved: "Running", structs.GameAllocated: "Running",
	structs.GameShutdown: "Exited", structs.GameUnhealthy: "Failed",
}

type carrier struct {
	carriersdk.UnimplementedSDKServer
}

func carrierRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /gameserver", route(camelCase, carrier{}.GetGameServer))
	mux.Handle("GET /watch/gameserver", watchRoute(camelCase, carrierView))
	mux.Handle("PUT /metadata/label", route(camelCase, carrier{}.SetLabel))
	mux.Handle("PUT /metadata/annotation", route(camelCase, carrier{}.SetAnnotation))
	mux.Handle("PUT /condition", route(camelCase, carrier{}.SetCondition))
	return mux
}

func (carrier) GetGameServer(ctx context.Context, _ *carriersdk.Empty) (*carriersdk.GameServer, error) {
	return carrierView(current(ctx)), nil
}

func (carrier) WatchGameServer(_ *carriersdk.Empty, stream carriersdk.SDK_WatchGameServerServer) error {
	return watch(stream.Context(), func(g *structs.GameServer) error { return stream.Send(carrierView(g)) })
}

func (carrier) SetLabel(ctx context.Context, in *carriersdk.KeyValue) (*carriersdk.Empty, error) {
	return &carriersdk.Empty{}, update(ctx, always(func(g *structs.GameServer, _ structs.Time) {
		g.SetLabel(structs.CarrierKeyPrefix+in.Key, in.Value)
	}))
}

func (carrier) SetAnnotation(ctx context.Context, in *carriersdk.KeyValue) (*carriersdk.Empty, error) {
	return &carriersdk.Empty{}, update(ctx, always(func(g *structs.GameServer, _ structs.Time) {
		g.SetAnnotation(structs.CarrierKeyPrefix+in.Key, in.Value)
	}))
}

func (carrier) SetCondition(ctx context.Context, in *carriersdk.KeyValue) (*carriersdk.Empty, error) {
	return &carriersdk.Empty{}, update(ctx, func(g *structs.GameServer, now structs.Time) error {
		return g.SetCondition(structs.Condition{Name: in.Key, True: in.Value == "True"}, now)
	})
}

func carrierView(g *structs.GameServer) *carriersdk.GameServer {
	id := g.Identity
	view := &carriersdk.GameServer{
		ObjectMeta: &carriersdk.ObjectMeta{
			Name: id.ID, Namespace: namespace, Uid: id.ID, ResourceVersion: strconv.FormatUint(g.Version, 10), Generation: int64(id.Revision),
			CreationTimestamp: unixSeconds(id.CreatedAt), DeletionTimestamp: unixSeconds(g.FinishedAt()), Annotations: annotationsOf(g),
			Labels: labelsOf(g, map[string]string{
				"carrier.ocgi.dev/squad":         id.Application,
				"carrier.ocgi.dev/gameserverset": fmt.Sprintf("%s-%d", id.Application, id.Revision),
			}),
		},
		Spec: &carriersdk.Spec{ReadinessGates: id.ReadinessGates, DeletableGates: id.DeletableGates},
		Status: &carriersdk.Status{
			State: carrierStates[g.State()], Address: id.Address, NodeName: id.Node, LoadBalancerStatus: &carriersdk.LoadBalancerStatus{},
		},
	}
	if g.Drain != nil {
		view.Spec.Constraints = []*carriersdk.Constraint{
			{Type: "NotInService", Effective: true, Message: g.Drain.Reason, TimeAdded: unixSeconds(g.DrainedAt)},
		}
	}
	for _, c := range g.Conditions {
		status := "False"
		if c.True {
			status = "True"
		}
		view.Status.Conditions = append(view.Status.Conditions, &carriersdk.Condition{
			Type: c.Name, Status: status, LastProbeTime: unixSeconds(c.ProbedAt), LastTransitionTime: unixSeconds(c.ChangedAt), Message: c.Message,
		})
	}
	// Carrier too gives each port an ingress of its own.
	for _, port := range g.Ports {
		balancer := view.Status.LoadBalancerStatus
		balancer.Ingress = append(balancer.Ingress, &carriersdk.Ingress{Ip: g.Address(), Ports: []*carriersdk.Port{carrierPort(port)}})
	}
	return view
}

// carrierPort has the same numbers inside and out, as a container shares its node's network.
func carrierPort(p structs.GamePort) *carriersdk.Port {
	port := &carriersdk.Port{Name: p.Name, Protocol: strings.ToUpper(p.Protocol)}
	if p.Last == 0 {
		port.ContainerPort = wrapperspb.Int32(int32(p.Number))
	} else {
		port.ContainerPortRange = &carriersdk.PortRange{MinPort: int32(p.Number), MaxPort: int32(p.Last)}
	}
	port.ExternalPort, port.ExternalPortRange = port.ContainerPort, port.ContainerPortRange
	return port
}

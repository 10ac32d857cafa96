package sdk

import (
	"net/netip"
	"strconv"

	"github.com/muster-cluster/muster/rpc/agonessdk"
	"github.com/muster-cluster/muster/structs"
)

const agonesFleetLabel = "agones.dev/fleet"

var agonesStates = map[structs.GameState]string{
	structs.GameStarting: "Starting", structs.GameRunning: "Scheduled", structs.GameReady: "Ready",
	structs.GameReserved: "Reserved", structs.GameAllocated: "Allocated",
	structs.GameShutdown: "Shutdown", structs.GameUnhealthy: "Unhealthy",
}

func agonesView(g *structs.GameServer) *agonessdk.GameServer {
	id, beat := g.Identity, g.Heartbeat
	return &agonessdk.GameServer{
		ObjectMeta: &agonessdk.ObjectMeta{
			Name: id.ID, Namespace: namespace, Uid: id.ID, ResourceVersion: strconv.FormatUint(g.Version, 10), Generation: int64(id.Revision),
			CreationTimestamp: unixSeconds(id.CreatedAt), DeletionTimestamp: unixSeconds(g.FinishedAt()), Annotations: annotationsOf(g),
			Labels: labelsOf(g, map[string]string{agonesFleetLabel: id.Application}),
		},
		Spec: &agonessdk.Spec{Health: &agonessdk.Health{
			Disabled: beat.Period == 0, PeriodSeconds: int32(beat.Period / structs.Second),
			FailureThreshold: int32(beat.Failures), InitialDelaySeconds: int32(beat.InitialDelay / structs.Second),
		}},
		Status: agonesStatus(g),
	}
}

func agonesStatus(g *structs.GameServer) *agonessdk.Status {
	status := &agonessdk.Status{
		State: agonesStates[g.State()], Address: g.Address(),
		Addresses: []*agonessdk.Address{{Type: "InternalIP", Address: g.Identity.Address}, {Type: "Hostname", Address: g.Identity.Node}},
		Counters:  map[string]*agonessdk.CounterStatus{}, Lists: map[string]*agonessdk.ListStatus{},
	}
	if _, err := netip.ParseAddr(g.PublicAddress); err == nil {
		status.Addresses = append(status.Addresses, &agonessdk.Address{Type: "ExternalIP", Address: g.PublicAddress})
	} else if g.PublicAddress != "" {
		status.Addresses = append(status.Addresses, &agonessdk.Address{Type: "ExternalDNS", Address: g.PublicAddress})
	}
	for _, port := range g.Ports {
		status.Ports = append(status.Ports, &agonessdk.Port{Name: port.Name, Port: int32(port.Number)})
	}
	for name, counter := range g.Counters {
		status.Counters[name] = &agonessdk.CounterStatus{Count: counter.Count, Capacity: counter.Capacity}
	}
	for name, list := range g.Lists {
		status.Lists[name] = &agonessdk.ListStatus{Capacity: list.Capacity, Values: list.Values}
	}
	if players, tracked := g.Lists[playerList]; tracked {
		status.Players = &agonessdk.PlayerStatus{Count: int64(len(players.Values)), Capacity: players.Capacity, Ids: players.Values}
	}
	return status
}

package grpcapi

import (
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// eachValue is structs.Each for a map.
func eachValue[A, B any](pairs map[string]A, convert func(A) B) map[string]B {
	if len(pairs) == 0 {
		return nil
	}
	converted := make(map[string]B, len(pairs))
	for key, value := range pairs {
		converted[key] = convert(value)
	}
	return converted
}

// indexToProto has no inverse, since only the store sets a record's indexes.
func indexToProto(i structs.RaftIndex) *musterv1.RaftIndex {
	return &musterv1.RaftIndex{CreateIndex: i.CreateIndex, ModifyIndex: i.ModifyIndex}
}

func durationToProto(d structs.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d.Std())
}

func durationFromProto(d *durationpb.Duration) structs.Duration {
	return structs.Duration(d.AsDuration())
}

func claimFromProto(in *musterv1.ClaimRequest) wire.ClaimRequest {
	return wire.ClaimRequest{
		Fleet: in.GetFleet(), Key: in.GetKey(), Wait: durationFromProto(in.GetWait()), TTL: durationFromProto(in.GetTTL()), Spill: in.GetSpill(),
		GameRequest: structs.GameRequest{
			Selectors: structs.Each(in.GetSelectors(), gameSelectorFromProto), Distributed: in.GetDistributed(), Patch: gamePatchFromProto(in.GetPatch()),
			Priorities: structs.Each(in.GetPriorities(), func(p *musterv1.GamePriority) structs.GamePriority {
				return structs.GamePriority{Name: p.GetName(), List: p.GetList(), Descending: p.GetDescending()}
			}),
		},
	}
}

func gameSelectorFromProto(in *musterv1.GameSelector) structs.GameSelector {
	span := func(r *musterv1.GameRange) structs.GameRange {
		return structs.GameRange{Min: r.GetMin(), Max: r.GetMax()}
	}
	return structs.GameSelector{
		Allocated: in.GetAllocated(), Labels: in.GetLabels(),
		Counters: eachValue(in.GetCounters(), func(c *musterv1.CounterSelector) structs.CounterSelector {
			return structs.CounterSelector{Count: span(c.GetCount()), Available: span(c.GetAvailable())}
		}),
		Lists: eachValue(in.GetLists(), func(l *musterv1.ListSelector) structs.ListSelector {
			return structs.ListSelector{Contains: l.GetContains(), Available: span(l.GetAvailable())}
		}),
	}
}

func gamePatchFromProto(in *musterv1.GamePatch) structs.GamePatch {
	return structs.GamePatch{
		Labels: in.GetLabels(), Annotations: in.GetAnnotations(),
		Counters: eachValue(in.GetCounters(), func(c *musterv1.CounterAction) structs.CounterAction {
			return structs.CounterAction{Capacity: c.Capacity, Count: c.Count, Add: c.Add}
		}),
		Lists: eachValue(in.GetLists(), func(l *musterv1.ListAction) structs.ListAction {
			return structs.ListAction{Clear: l.Clear, Remove: l.Remove, Capacity: l.Capacity, Add: l.Add}
		}),
	}
}

func gameDataToProto(d structs.GameData) *musterv1.GameData {
	return &musterv1.GameData{
		Labels: d.Labels, Annotations: d.Annotations,
		Counters: eachValue(d.Counters, func(c structs.GameCounter) *musterv1.GameCounter {
			return &musterv1.GameCounter{Count: c.Count, Capacity: c.Capacity}
		}),
		Lists: eachValue(d.Lists, func(l structs.GameList) *musterv1.GameList {
			return &musterv1.GameList{Values: l.Values, Capacity: l.Capacity}
		}),
	}
}

func workloadContainerToProto(c *structs.Container) *musterv1.WorkloadContainer {
	out := &musterv1.WorkloadContainer{
		ID: c.ID, Application: c.Application, Revision: int64(c.Revision), Node: c.Node, Address: c.Address, Ports: portNumbers(c.Lease),
		Phase: string(c.Phase()), Ready: c.Ready(), Claimed: c.Claim != nil, Draining: c.Drain != nil && !c.Ended(),
		HeldSince: instantToProto(c.HeldSince), Conditions: map[string]bool{}, RaftIndex: indexToProto(c.RaftIndex),
	}
	for _, condition := range c.Conditions {
		out.Conditions[condition.Name] = condition.True
	}
	if game := c.Process.GameStatus; game != nil {
		out.Game = gameDataToProto(game.GameData)
	}
	return out
}

func portNumbers(lease structs.Lease) map[string]int32 {
	numbers := map[string]int32{}
	for _, port := range lease.Ports {
		numbers[port.Name] = int32(port.Number)
	}
	return numbers
}

func instantToProto(t structs.Time) *timestamppb.Timestamp {
	if t == 0 {
		return nil
	}
	return timestamppb.New(t.Std())
}

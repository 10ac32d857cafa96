package grpcapi

import (
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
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

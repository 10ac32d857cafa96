package rpc_test

import (
	"slices"
	"testing"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
)

// An older server passes over a field that it does not know, so each new one in a request must name its format.
// A new method needs no such care, since it is refused whole.
func TestCompatibleMessages(t *testing.T) {
	requests := slices.Concat(
		compat.Fields(t, "request", structs.Format1, rpc.RequestEnvelope), compat.Fields(t, "batch", structs.Format1, rpc.BatchEnvelope))
	replies := compat.Fields(t, "reply", structs.Format1, rpc.ReplyEnvelope)
	for name, bodies := range servertest.Start(t).Client.Bodies() {
		requests = append(requests, compat.Fields(t, name, compat.FirstRecorded(t, "requests", name), bodies[0])...)
		replies = append(replies, compat.Fields(t, name, structs.Format1, bodies[1])...)
	}
	compat.Versions(t, "requests", requests)
	compat.Baseline(t, "replies", compat.Lines(replies))
}

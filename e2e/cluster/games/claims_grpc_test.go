package games

import (
	"cmp"
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/durationpb"

	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/agonesalloc"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

func TestWorkloadsAndAllocationOverGRPC(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	conn, err := grpc.NewClient(dev.GRPCAddr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	Must(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), WaitLimit)
	defer cancel()
	workloads, allocator := musterv1.NewWorkloadsClient(conn), agonesalloc.NewAllocationServiceClient(conn)

	_, err = workloads.Apply(ctx, &musterv1.ApplyRequest{Text: `fleet "arena" { sdk = "unity" }`})
	Must(t, Equal(status.Code(err), codes.InvalidArgument))
	applied, err := workloads.Apply(ctx, &musterv1.ApplyRequest{Text: ReadText(WitnessFleet(t, "arena", 2, `list "players" { capacity = 2 }`))})
	Must(t, err)
	Must(t, Equal(applied.Applied[0].Action, "created"))
	watch, err := workloads.Watch(ctx, &musterv1.WatchWorkloadRequest{Application: "arena"})
	Must(t, err)
	watchFor := func(count int, holds func(*musterv1.WorkloadContainer) bool) {
		t.Helper()
		for seen := 0; seen != count; {
			set, err := watch.Recv()
			Must(t, err)
			seen = 0
			for _, c := range set.Containers {
				if holds(c) {
					seen++
				}
			}
		}
	}
	watchFor(2, (*musterv1.WorkloadContainer).GetReady)

	claim, err := workloads.Claim(ctx, &musterv1.ClaimRequest{
		Fleet: "arena", TTL: durationpb.New(time.Hour), Patch: &musterv1.GamePatch{Lists: map[string]*musterv1.ListAction{"players": {Add: []string{"ann"}}}},
	})
	Must(t, err)
	Must(t, cmp.Or(Equal(claim.Game.Lists["players"].Values, []string{"ann"}), Equal(claim.Until.AsTime().After(time.Now()), true)))
	joined, err := workloads.Claim(ctx, &musterv1.ClaimRequest{
		Fleet: "arena", Selectors: []*musterv1.GameSelector{{Allocated: true, Lists: map[string]*musterv1.ListSelector{"players": {Contains: "ann"}}}},
	})
	Must(t, cmp.Or(err, Equal(joined.GetClaimID(), claim.ClaimID)))

	inArena := &agonesalloc.AllocationRequest{GameServerSelectors: []*agonesalloc.GameServerSelector{{MatchLabels: map[string]string{"agones.dev/fleet": "arena"}}}}
	newer := &agonesalloc.GameServerSelector{}
	newer.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 6, protowire.BytesType), "a term"))
	for _, unknown := range []*agonesalloc.GameServerSelector{newer, {GameServerState: 7}} {
		_, err = allocator.Allocate(ctx, &agonesalloc.AllocationRequest{GameServerSelectors: []*agonesalloc.GameServerSelector{unknown}})
		Must(t, Equal(status.Code(err), codes.InvalidArgument))
	}
	allocated, err := allocator.Allocate(ctx, inArena)
	Must(t, err)
	Must(t, cmp.Or(Equal(allocated.GameServerName == claim.ID, false), Equal(allocated.Address, dev.Address), Equal(allocated.Ports[0].Name, "http")))
	_, err = allocator.Allocate(ctx, inArena)
	Must(t, Equal(status.Code(err), codes.ResourceExhausted))
	watchFor(2, func(c *musterv1.WorkloadContainer) bool { return c.Claimed && c.HeldSince != nil })

	released, err := workloads.Release(ctx, &musterv1.ReleaseRequest{ClaimID: claim.ClaimID})
	Must(t, cmp.Or(err, Equal(released.GetStood(), true)))
	watchFor(1, func(c *musterv1.WorkloadContainer) bool { return c.Phase == "stopped" })
}

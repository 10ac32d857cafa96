package yarn

import (
	"cmp"
	"context"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

func TestMasterGetsTheNodesThatItNames(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1)
	near, far := servers[0], StartClient(t, servers, WithFlags("-node-meta=rack:b"))
	near.AwaitWorker()
	far.AwaitWorker()
	app, master := yarnAs(near, "", "ann").unmanaged(&pb.ApplicationSubmissionContext{})
	strict := func(row *pb.ResourceRequest) *pb.ResourceRequest {
		row.RelaxLocality = new(false)
		return row
	}
	for name, tc := range map[string]struct {
		req  *pb.AllocateRequest
		want map[string]int
	}{
		"a preferred node overflows": {asking(cores(far.Name, 5), cores("/b", 5), cores("*", 5)), map[string]int{far.Name: 4, near.Name: 1}},
		"each row is met":            {asking(cores(far.Name, 3), cores(near.Name, 1), strict(cores("*", 4))), map[string]int{far.Name: 3, near.Name: 1}},
		"only a rack":                {asking(cores("/default-rack", 2), strict(cores("*", 2))), map[string]int{near.Name: 2}},
		"a blacklist":                {&pb.AllocateRequest{Ask: asking(cores("*", 2)).Ask, BlacklistAdditions: []string{near.Address}}, map[string]int{far.Name: 2}},
	} {
		count := tc.req.Ask[len(tc.req.Ask)-1].NumContainers
		granted, _ := master.await(tc.req, int(count), 0)
		got, undo := map[string]int{}, asking(cores(far.Name, 0), cores("/b", 0))
		undo.BlacklistRemovals = tc.req.BlacklistAdditions
		for _, c := range granted {
			got[c.NodeId.Host]++
			undo.Release = append(undo.Release, c.Id)
		}
		if err := Equal(got, tc.want); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		master.await(undo, 0, int(count))
	}
	master.allocate(asking(cores("nowhere", 1), strict(cores("*", 1)))).ok(t)
	Eventually(t, "a reason", func() error {
		return Contains(near.Muster("why", app.MusterName), "nodes that the cluster does not have")
	})
}

func TestRepeatCutsABlockedAllocateShort(t *testing.T) {
	t.Parallel()
	_, master := yarnAs(StartDev(t, WithoutWork), "", "ann").unmanaged(&pb.ApplicationSubmissionContext{})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	defer cancel()
	replies := make(chan answer[*pb.AllocateResponse], 2)
	for range cap(replies) {
		go func() {
			replies <- called(master.Allocate(ctx, &pb.AllocateRequest{Wait: durationpb.New(time.Minute)}))
		}()
	}
	for range cap(replies) {
		Must(t, Equal((<-replies).ok(t).AMResponse.ResponseId, 1))
	}
}

func TestUnusedContainersAndSilentMastersExpire(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	ann, second := yarnAs(dev, "", "ann"), durationpb.New(time.Second)
	silent := ann.submit(&pb.ApplicationSubmissionContext{AmContainerSpec: idleLaunch(), MasterTimeout: second})

	_, master := ann.unmanaged(&pb.ApplicationSubmissionContext{LeaseTimeout: second})
	_, ended := master.await(asking(cores("*", 1)), 1, 1)
	Must(t, cmp.Or(Equal(ended[0].ExitStatus, api.ExitAborted), Contains(ended[0].Diagnostics, "did not start it within 1s")))

	Must(t, Contains(ann.awaitState(silent.ApplicationId, pb.YarnApplicationState_FAILED, 2).Diagnostics, "made no call for 1s"))
	ann.awaitEmpty()
}

func TestMastersShareOfAQueue(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	ann, launch := yarnAs(dev, "", "ann"), idleLaunch()
	launch.Resource = &pb.Resource{VirtualCores: 1}
	first := ann.submit(&pb.ApplicationSubmissionContext{AmContainerSpec: launch})
	dev.AwaitReady(first.MusterName, 1)
	second := ann.submit(&pb.ApplicationSubmissionContext{AmContainerSpec: launch})
	Eventually(t, "a reason", func() error {
		return Contains(ann.report(second.ApplicationId).ok(t).Diagnostics, "raise master_share")
	})
	dev.Muster("stop", first.MusterName)
	ann.awaitState(first.ApplicationId, pb.YarnApplicationState_KILLED, 1)
	dev.AwaitReady(second.MusterName, 1)
}

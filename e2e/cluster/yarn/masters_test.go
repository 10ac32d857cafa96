package yarn

import (
	"cmp"
	"context"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

func TestMasterFromRegistrationToFinish(t *testing.T) {
	t.Parallel()
	dev, ctx := StartDev(t), t.Context()
	ann := yarnAs(dev, "", "ann")
	app := ann.submit(&pb.ApplicationSubmissionContext{ApplicationName: "pi", ApplicationType: "TEST", UnmanagedAm: true})
	master := yarnAs(dev, app.MasterToken, "")
	finish := func(verdict pb.FinalApplicationStatus) answer[*pb.FinishApplicationMasterResponse] {
		return called(master.FinishApplicationMaster(ctx, &pb.FinishApplicationMasterRequest{FinalApplicationStatus: verdict, Diagnostics: "it is 3"}))
	}
	Must(t, Equal(app.YarnApplicationState, pb.YarnApplicationState_ACCEPTED))
	ann.register().refused(t, codes.PermissionDenied, "only a master")
	yarnAs(dev, app.MasterToken+"0", "").register().refused(t, codes.PermissionDenied, "unknown")
	called(master.GetNewApplication(ctx, nil)).refused(t, codes.PermissionDenied)
	finish(pb.FinalApplicationStatus_APP_SUCCEEDED).refused(t, codes.FailedPrecondition, "has not registered")
	Must(t, Equal(master.allocate(asking()).ok(t).Reboot, true))
	Must(t, Equal(master.register().ok(t).MaximumCapability.VirtualCores, 4))
	master.register().refused(t, codes.FailedPrecondition, "already registered")

	master.allocate(asking(cores("*", -1))).refused(t, codes.InvalidArgument, "num_containers")
	master.allocate(asking(&pb.ResourceRequest{Capability: &pb.Resource{Memory: 1 << 44}})).refused(t, codes.InvalidArgument, "memory")
	master.allocate(&pb.AllocateRequest{Release: []*pb.ContainerId{{Id: 9}}}).refused(t, codes.InvalidArgument, "was not granted")
	called(master.Allocate(ctx, &pb.AllocateRequest{ResponseId: 5})).refused(t, codes.InvalidArgument, "response_id is 5")
	req := asking(cores("*", 3))
	req.Wait, req.Progress = durationpb.New(time.Minute), 0.5
	first := called(master.Allocate(ctx, req)).ok(t)
	if again := called(master.Allocate(ctx, req)).ok(t); !proto.Equal(first, again) {
		t.Fatalf("a repeated Allocate got %v, and the first %v", again, first)
	}
	granted := first.AMResponse.AllocatedContainers
	Must(t, cmp.Or(Equal(len(granted), 3), Equal(first.NumClusterNodes, 1), Equal(first.AMResponse.Limit.VirtualCores, 1)))
	master.responseID = 1
	ran, stopped, released := granted[0].Id, granted[1].Id, granted[2].Id

	Must(t, Equal(master.status(ran).ok(t).State, pb.ContainerState_C_NEW))
	master.status(&pb.ContainerId{Id: 9}).refused(t, codes.NotFound, "never granted")
	master.start(&pb.ContainerId{Id: 9}, idleLaunch()).refused(t, codes.NotFound, "never granted")
	master.start(ran, &pb.ContainerLaunchContext{}).refused(t, codes.InvalidArgument, "command")
	master.start(ran, &pb.ContainerLaunchContext{Command: []string{"true"}, Resource: &pb.Resource{VirtualCores: 2}}).refused(t, codes.InvalidArgument, "was granted 1 cpu")
	_, other := ann.unmanaged(&pb.ApplicationSubmissionContext{})
	other.start(ran, idleLaunch()).refused(t, codes.PermissionDenied, "the token is that of")
	other.status(ran).refused(t, codes.PermissionDenied)
	called(other.StopContainer(ctx, &pb.StopContainerRequest{ContainerId: ran})).refused(t, codes.PermissionDenied)
	master.start(ran, &pb.ContainerLaunchContext{
		Command: []string{"cat note container_tokens;", "echo $COLOUR [$MUSTER_MASTER_TOKEN];", "exit 3"}, ContainerTokens: []byte("sealed "),
		Environment:    []*pb.StringStringMap{{Key: "COLOUR", Value: "red"}},
		LocalResources: []*pb.StringLocalResourceMap{{Key: "note", Value: &pb.LocalResource{Contents: []byte("noted ")}}},
	}).ok(t)
	master.start(stopped, idleLaunch()).ok(t)
	master.start(stopped, idleLaunch()).refused(t, codes.FailedPrecondition, "started already")
	Must(t, Equal(master.status(stopped).ok(t).State, pb.ContainerState_C_RUNNING))
	Must(t, Contains(dev.Muster("status", app.MusterName), "50% done", "(pi)", "TEST", "http://127.0.0.1:7/"))
	called(master.StopContainer(ctx, &pb.StopContainerRequest{ContainerId: stopped})).ok(t)
	_, ended := master.await(&pb.AllocateRequest{Release: []*pb.ContainerId{released}}, 0, 3)
	statuses := map[int64]int32{}
	for _, s := range ended {
		statuses[s.ContainerId.Id] = s.ExitStatus
	}
	Must(t, Equal(statuses, map[int64]int32{ran.Id: 3, stopped.Id: api.ExitStoppedByMaster, released.Id: api.ExitAborted}))
	master.start(released, idleLaunch()).refused(t, codes.FailedPrecondition, "taken back")
	Must(t, Contains(dev.Muster("logs", app.MusterName), "noted sealed red []"))

	master.await(asking(cores("*", 6)), 4, 0)
	Eventually(t, "a reason", func() error { return Contains(dev.Muster("why", app.MusterName), "2 of 2 waiting: each needs 1 cpu") })
	Must(t, Contains(dev.Muster("logs", app.MusterName), "noted"))
	finish(9).refused(t, codes.InvalidArgument, "final_application_status")
	finish(pb.FinalApplicationStatus_APP_FAILED).ok(t)
	finish(pb.FinalApplicationStatus_APP_FAILED).ok(t)
	report := ann.report(app.ApplicationId).ok(t)
	Must(t, cmp.Or(Equal(report.YarnApplicationState, pb.YarnApplicationState_FINISHED), Equal(report.FinalApplicationStatus, pb.FinalApplicationStatus_APP_FAILED)))
	Must(t, Contains(dev.Muster("why", app.MusterName), "failed", "it is 3"))
	master.allocate(asking()).refused(t, codes.NotFound, "should exit")
	ann.awaitEmpty()
	dev.Muster("delete", app.MusterName)
	ann.report(app.ApplicationId).refused(t, codes.NotFound)
}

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

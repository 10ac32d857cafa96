//go:build slow

package yarn

import (
	"cmp"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

func TestMasterIsWarnedOfPreemption(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `queue "live" { guarantee = "50%%" }`))
	_, master := yarnAs(dev, "", "ann").unmanaged(&pb.ApplicationSubmissionContext{})
	granted, _ := master.await(asking(cores("*", 4)), 4, 0)
	for _, c := range granted {
		master.start(c.Id, idleLaunch()).ok(t)
	}
	dev.Muster("apply", "-detach", WriteWorkload(t, "fleet \"web\" {\nqueue = \"live\"\ncpu = 1\ncommand = %s\n}", IdleStandIn.HCL()))
	warned := master.allocate(&pb.AllocateRequest{Wait: durationpb.New(time.Minute)}).ok(t).Preempt
	Must(t, Equal(len(warned), 1))
	_, ended := master.await(asking(), 0, 1)
	Must(t, cmp.Or(Equal(ended[0].ContainerId.Id, warned[0].Id), Equal(ended[0].ExitStatus, api.ExitPreempted)))
	dev.AwaitReady("web", 1)
}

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

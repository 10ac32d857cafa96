package yarn

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

// exampleRun is the example master with tasks that note their start, and then wait to be let go.
type exampleRun struct {
	*yarn
	name string
	id   *pb.ApplicationId
	dir  string
}

func startExample(t *testing.T, a *Agent, tasks, parallel int) *exampleRun {
	binary := Build(t, "examples/master")
	r := &exampleRun{yarn: yarnAs(a, "", "ann"), dir: OpenDir(t, Sandbox(t), "tasks")}
	Must(t, cmp.Or(os.WriteFile(r.dir+"/started", nil, 0o600), os.Chmod(r.dir+"/started", 0o666)))
	script := fmt.Sprintf("echo $TASK >> %s/started; until [ -e %[1]s/go-$((TASK / 10)) ]; do sleep 0.05; done", r.dir)
	submitter := Invocation{Binary: binary, Env: []string{"MUSTER_GRPC_ADDR=" + a.GRPCAddr()}}
	r.name = strings.TrimSpace(submitter.OK(t, "-tasks", strconv.Itoa(tasks), "-parallel", strconv.Itoa(parallel), script))
	r.id = called(r.GetAllApplications(t.Context(), nil)).ok(t).Applications[0].ApplicationId
	r.awaitStarts(parallel)
	return r
}

func (r *exampleRun) started() []string { return strings.Fields(ReadText(r.dir + "/started")) }

func (r *exampleRun) awaitStarts(count int) {
	Eventually(r.t, "tasks to start", func() error { return Equal(len(r.started()), count) })
}

// letGo lets ten tasks end: the first ten for 0, and so on.
func (r *exampleRun) letGo(tens int) {
	Must(r.t, os.WriteFile(fmt.Sprint(r.dir, "/go-", tens), nil, 0o644))
}

func (r *exampleRun) awaitSuccess(attempt int32) {
	r.t.Helper()
	Must(r.t, Equal(r.awaitState(r.id, pb.YarnApplicationState_FINISHED, attempt).FinalApplicationStatus, pb.FinalApplicationStatus_APP_SUCCEEDED))
	r.awaitEmpty()
}

func TestHelperReleasesSurplus(t *testing.T) {
	t.Parallel()
	dev, ctx := StartDev(t), t.Context()
	ann := yarnAs(dev, "", "ann")
	app := ann.submit(&pb.ApplicationSubmissionContext{UnmanagedAm: true})
	master, err := api.RegisterMaster(ctx, yarnAs(dev, app.MasterToken, "").conn, nil)
	Must(t, err)
	ask := api.Ask{Size: &pb.Resource{VirtualCores: 1}, Count: 3}
	other, blocker := ann.unmanaged(&pb.ApplicationSubmissionContext{})
	blocker.await(asking(cores("*", 3)), 3, 0)
	master.Ask(ask)
	Must(t, Equal(len(called(master.Next(ctx)).ok(t).Granted), 1))

	// Two more are granted before the master says that it wants only one.
	ann.kill(other.ApplicationId).ok(t)
	Eventually(t, "the grants", func() error { return Equal(dev.Phases(app.MusterName)[api.PhasePending], 3) })
	ask.Count = 1
	master.Ask(ask)
	granted := called(master.Next(ctx)).ok(t).Granted
	Must(t, Equal(len(granted), 1))
	master.Release(granted[0].Id)
	news := called(master.Next(ctx)).ok(t)
	Must(t, cmp.Or(Equal(len(news.Granted), 0), Equal(len(news.Ended), 1), Equal(news.Ended[0].ContainerId.Id, granted[0].Id.Id)))
	beating, stop := context.WithCancel(ctx)
	var heart sync.WaitGroup
	heart.Go(func() {
		if news, err := master.Next(beating); err == nil {
			t.Errorf("the caller was told of surplus: %v", news)
		}
	})
	defer heart.Wait()
	defer stop()
	Eventually(t, "the surplus to be released", func() error { return Equal(dev.Phases(app.MusterName)[api.PhasePending], 1) })
}

func TestHelperGoesOnAfterARefusal(t *testing.T) {
	t.Parallel()
	dev, ctx := StartDev(t), t.Context()
	app := yarnAs(dev, "", "ann").submit(&pb.ApplicationSubmissionContext{UnmanagedAm: true})
	master, err := api.RegisterMaster(ctx, yarnAs(dev, app.MasterToken, "").conn, nil)
	Must(t, err)
	ask := api.Ask{Size: &pb.Resource{VirtualCores: 1}, Count: 1, Nodes: []string{"no\x00name"}}
	master.Ask(ask)
	called(master.Next(ctx)).refused(t, codes.InvalidArgument, "place")
	ask.Nodes = nil
	master.Ask(ask)
	own := called(master.Next(ctx)).ok(t).Granted[0].Id

	master.Release(&pb.ContainerId{Id: 99})
	master.Release(&pb.ContainerId{Id: own.Id, AppAttemptId: &pb.ApplicationAttemptId{ApplicationId: app.ApplicationId, AttemptId: 7}})
	master.Release(own)
	called(master.Next(ctx)).refused(t, codes.InvalidArgument, "was not granted")
	Must(t, Equal(len(called(master.Next(ctx)).ok(t).Ended), 1))
}

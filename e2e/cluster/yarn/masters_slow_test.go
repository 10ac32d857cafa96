//go:build slow

package yarn

import (
	"cmp"
	"testing"
	"time"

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

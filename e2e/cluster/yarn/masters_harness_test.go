package yarn

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

// yarn calls the resource manager's three services as one caller.
type yarn struct {
	pb.ResourceManagerClient
	pb.ApplicationMasterClient
	pb.ContainerManagerClient
	conn  *grpc.ClientConn
	agent *Agent
	t     testing.TB
	// responseID is that of a master's last reply.
	responseID int32
}

// yarnAs takes a token, or on an open cluster a user.
func yarnAs(a *Agent, token, user string) *yarn {
	a.T.Helper()
	conn, err := api.GRPCConfig{Address: a.GRPCAddr(), Token: token, User: user}.Dial()
	Must(a.T, err)
	a.T.Cleanup(func() { conn.Close() })
	return &yarn{
		ResourceManagerClient: pb.NewResourceManagerClient(conn), ApplicationMasterClient: pb.NewApplicationMasterClient(conn),
		ContainerManagerClient: pb.NewContainerManagerClient(conn), conn: conn, agent: a, t: a.T,
	}
}

// answer is the outcome of a gRPC call.
type answer[R any] struct {
	reply R
	err   error
}

func called[R any](reply R, err error) answer[R] { return answer[R]{reply, err} }

func (a answer[R]) ok(t testing.TB) R {
	t.Helper()
	Must(t, a.err)
	return a.reply
}

func (a answer[R]) refused(t testing.TB, code codes.Code, parts ...string) {
	t.Helper()
	if status.Code(a.err) != code {
		t.Fatalf("got %v, want %s", a.err, code)
	}
	Must(t, Contains(a.err.Error(), parts...))
}

func (y *yarn) trySubmit(c *pb.ApplicationSubmissionContext) answer[*pb.SubmitApplicationResponse] {
	y.t.Helper()
	if c.ApplicationId == nil {
		c.ApplicationId = called(y.GetNewApplication(y.t.Context(), nil)).ok(y.t).ApplicationId
	}
	return called(y.SubmitApplication(y.t.Context(), &pb.SubmitApplicationRequest{ApplicationSubmissionContext: c}))
}

func (y *yarn) submit(c *pb.ApplicationSubmissionContext) *pb.ApplicationReport {
	y.t.Helper()
	y.trySubmit(c).ok(y.t)
	return y.report(c.ApplicationId).ok(y.t)
}

func (y *yarn) report(id *pb.ApplicationId) answer[*pb.ApplicationReport] {
	reply, err := y.GetApplicationReport(y.t.Context(), &pb.GetApplicationReportRequest{ApplicationId: id})
	return called(reply.GetApplicationReport(), err)
}

func (y *yarn) kill(id *pb.ApplicationId) answer[*pb.KillApplicationResponse] {
	return called(y.KillApplication(y.t.Context(), &pb.KillApplicationRequest{ApplicationId: id}))
}

func (y *yarn) awaitState(id *pb.ApplicationId, state pb.YarnApplicationState, attempt int32) (report *pb.ApplicationReport) {
	y.t.Helper()
	Eventually(y.t, fmt.Sprintf("%s at attempt %d", state, attempt), func() error {
		got := y.report(id)
		report = got.reply
		return cmp.Or(got.err, Equal(report.GetYarnApplicationState(), state), Equal(report.GetCurrentApplicationAttemptId().GetAttemptId(), attempt))
	})
	return report
}

// unmanaged submits an application whose master is the test, and registers that.
func (y *yarn) unmanaged(c *pb.ApplicationSubmissionContext) (*pb.ApplicationReport, *yarn) {
	y.t.Helper()
	c.UnmanagedAm = true
	report := y.submit(c)
	master := yarnAs(y.agent, report.MasterToken, "")
	master.register().ok(y.t)
	return report, master
}

func (y *yarn) register() answer[*pb.RegisterApplicationMasterResponse] {
	return called(y.RegisterApplicationMaster(y.t.Context(), &pb.RegisterApplicationMasterRequest{Host: "here", RpcPort: 7, TrackingUrl: "http://127.0.0.1:7/"}))
}

// allocate makes the next call in step.
func (y *yarn) allocate(req *pb.AllocateRequest) answer[*pb.AMResponse] {
	req.ResponseId = y.responseID
	reply, err := y.Allocate(y.t.Context(), req)
	if err == nil {
		y.responseID = reply.AMResponse.ResponseId
	}
	return called(reply.GetAMResponse(), err)
}

// await sends a request, and then blocks until so many containers have been granted and so many have ended.
func (y *yarn) await(req *pb.AllocateRequest, grants, ends int) (granted []*pb.Container, ended []*pb.ContainerStatus) {
	y.t.Helper()
	for giveUp := time.Now().Add(WaitLimit); len(granted) < grants || len(ended) < ends; req = (&pb.AllocateRequest{}) {
		if time.Now().After(giveUp) {
			y.t.Fatalf("gave up with %v granted and %v ended", granted, ended)
		}
		req.Wait = durationpb.New(10 * time.Second)
		reply := y.allocate(req).ok(y.t)
		granted, ended = append(granted, reply.AllocatedContainers...), append(ended, reply.CompletedContainerStatuses...)
	}
	Must(y.t, cmp.Or(Equal(len(granted), grants), Equal(len(ended), ends)))
	return granted, ended
}

func (y *yarn) start(id *pb.ContainerId, launch *pb.ContainerLaunchContext) answer[*pb.StartContainerResponse] {
	launch.ContainerId = id
	return called(y.StartContainer(y.t.Context(), &pb.StartContainerRequest{ContainerLaunchContext: launch}))
}

func (y *yarn) status(id *pb.ContainerId) answer[*pb.ContainerStatus] {
	reply, err := y.GetContainerStatus(y.t.Context(), &pb.GetContainerStatusRequest{ContainerId: id})
	return called(reply.GetStatus(), err)
}

func asking(rows ...*pb.ResourceRequest) *pb.AllocateRequest { return &pb.AllocateRequest{Ask: rows} }

// cores asks for containers of one core each.
func cores(place string, count int32) *pb.ResourceRequest {
	return &pb.ResourceRequest{HostName: place, NumContainers: count, Capability: &pb.Resource{VirtualCores: 1, Memory: 200}}
}

func idleLaunch() *pb.ContainerLaunchContext {
	return &pb.ContainerLaunchContext{Argv: IdleStandIn.Argv()}
}

// awaitEmpty waits until no node has anything granted.
func (y *yarn) awaitEmpty() {
	y.t.Helper()
	Eventually(y.t, "all room to be free", func() error {
		nodes, err := y.GetClusterNodes(y.t.Context(), nil)
		for _, node := range nodes.GetNodeReports() {
			err = cmp.Or(err, Equal(node.NumContainers, 0), Equal(node.Used.MilliCpu, 0))
		}
		return err
	})
}

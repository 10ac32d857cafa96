//go:build slow

package yarn

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func TestHadoopMasterOnAKeyedCluster(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	server := StartServers(t, 1, WithKeys(keys), WithHadoop, WithoutWork)[0]
	worker := NewAgent(t, WithKeys(keys), WithHadoop, WithFlags("-work"), Joining(server)).Start()
	server.AwaitBody(YarnAPI+"/nodes?states=RUNNING", worker.Address)
	plain := NewAgent(t, WithKeys(keys), WithFlags("-work"), Joining(server)).Start()
	server.AwaitBody("/v1/workers", plain.Name)
	Must(t, Contains(server.Get(YarnAPI+"/metrics").Body, `"totalNodes":1`, `"totalVirtualCores":4`))
	ada := server.NewToken("ada", `queue "default" { policy = "submit" }
		node_prefix "" { policy = "read" }`)
	conf := filepath.Join(Sandbox(t), "conf")
	server.As(ada.SecretID).OK(t, "hadoop", "config", "-out", conf)
	file, err := os.ReadFile(filepath.Join(conf, siteconfig.TokenFile))
	Must(t, err)
	credentials, err := token.DecodeFile(file)
	Must(t, err)
	delegation := credentials.Tokens[0].Token

	stranger := hadooptest.Dial(t, managerAddr(server))
	Must(t, stranger.Claim("ada"))
	_, err = hadooptest.Call(stranger, ipc.GetNewApplication, &pb.GetNewApplicationRequest{})
	Must(t, throws(err, ipc.AccessDenied))
	Must(t, throws(hadooptest.Dial(t, managerAddr(server)).LogIn(withWrongPassword(delegation)), ipc.InvalidToken))

	client := logInToHadoop(t, managerAddr(server), delegation)
	// As in YARN, a login by token allows none of the three, and leaves the token as it is.
	_, getErr := hadooptest.Call(client, ipc.GetDelegationToken, &pb.GetDelegationTokenRequest{Renewer: new("ada")})
	_, renewErr := hadooptest.Call(client, ipc.RenewDelegationToken, &pb.RenewDelegationTokenRequest{Token: delegation})
	_, cancelErr := hadooptest.Call(client, ipc.CancelDelegationToken, &pb.CancelDelegationTokenRequest{Token: delegation})
	Must(t, Contains(fmt.Sprint(getErr), "cannot get, renew or cancel"))
	Must(t, cmp.Or(throws(getErr, ipc.AccessDenied), throws(renewErr, ipc.AccessDenied), throws(cancelErr, ipc.AccessDenied)))
	id := callHadoop(t, client, ipc.GetNewApplication, &pb.GetNewApplicationRequest{}).ApplicationId
	callHadoop(t, client, ipc.SubmitApplication, &pb.SubmitApplicationRequest{
		ApplicationSubmissionContext: &pb.ApplicationSubmissionContext{ApplicationId: id, UnmanagedAm: new(true)},
	})
	report := callHadoop(t, client, ipc.GetApplicationReport, &pb.GetApplicationReportRequest{ApplicationId: id}).ApplicationReport
	Must(t, Equal(report.GetUser(), "ada"))

	master := logInToHadoop(t, managerAddr(server), report.AmRmToken)
	_, err = hadooptest.Call(master, ipc.Allocate, &pb.AllocateRequest{})
	Must(t, throws(err, ipc.MasterNotRegistered))
	callHadoop(t, master, ipc.RegisterApplicationMaster, &pb.RegisterApplicationMasterRequest{})
	ask := func(memory int64) *pb.AllocateRequest {
		return &pb.AllocateRequest{Ask: []*pb.ResourceRequest{{ResourceName: new("*"), NumContainers: new(int32(1)), Capability: &pb.Resource{Memory: &memory}}}}
	}
	_, err = hadooptest.Call(master, ipc.Allocate, ask(8193))
	Must(t, throws(err, ipc.InvalidResourceRequest))
	news := callHadoop(t, master, ipc.Allocate, ask(896))
	Must(t, Equal(news.GetNumClusterNodes(), 1))
	Must(t, Equal(len(callHadoop(t, client, ipc.GetClusterNodes, &pb.GetClusterNodesRequest{}).NodeReports), 1))
	Must(t, Equal(callHadoop(t, client, ipc.GetClusterMetrics, &pb.GetClusterMetricsRequest{}).ClusterMetrics.GetNumNodeManagers(), 1))
	awaitNews := func(what string, count func() int) {
		Eventually(t, what, func() error {
			if count() == 0 {
				news = callHadoop(t, master, ipc.Allocate, &pb.AllocateRequest{ResponseId: news.ResponseId})
			}
			return Equal(count(), 1)
		})
	}
	awaitNews("a grant", func() int { return len(news.AllocatedContainers) })
	grant, login := news.AllocatedContainers[0], news.NmTokens[0].Token
	Must(t, Equal(grant.Resource.GetMemory(), 1024))

	Must(t, throws(hadooptest.Dial(t, hadoop.NodeAddress(worker.Address)).LogIn(withWrongPassword(login)), ipc.InvalidToken))
	node := logInToHadoop(t, hadoop.NodeAddress(worker.Address), login)
	start := func(with *pb.Token) *pb.StartContainersRequest {
		// Like Java's login, id fails for a uid without a name.
		launch := &pb.ContainerLaunchContext{Command: []string{"id -un >><LOG_DIR>/stdout && test $USER = ada && exit 7"}}
		return &pb.StartContainersRequest{StartContainerRequest: []*pb.StartContainerRequest{{ContainerToken: with, ContainerLaunchContext: launch}}}
	}
	_, err = hadooptest.Call(node, ipc.StartContainers, start(withWrongPassword(grant.ContainerToken)))
	Must(t, throws(err, ipc.InvalidToken))
	Must(t, Equal(len(callHadoop(t, node, ipc.StartContainers, start(grant.ContainerToken)).SucceededRequests), 1))
	Must(t, Contains(callHadoop(t, node, ipc.StartContainers, start(grant.ContainerToken)).String(), "already"))
	awaitNews("the exit", func() int { return len(news.CompletedContainerStatuses) })
	Must(t, Equal(news.CompletedContainerStatuses[0].GetExitStatus(), 7))

	server.Muster("acl", "token", "delete", "-id", ada.AccessorID)
	_, err = hadooptest.Call(client, ipc.GetNewApplication, &pb.GetNewApplicationRequest{})
	Must(t, throws(err, ipc.AccessDenied))
}

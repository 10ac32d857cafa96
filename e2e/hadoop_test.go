package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/siteconfig"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func callHadoop[Q, R proto.Message](t *testing.T, c *hadooptest.Client, method ipc.Method[Q, R], request Q) R {
	t.Helper()
	reply, err := hadooptest.Call(c, method, request)
	must(t, err)
	return reply
}

func logInToHadoop(t *testing.T, address string, with *pb.Token) *hadooptest.Client {
	t.Helper()
	c := hadooptest.Dial(t, address)
	must(t, c.LogIn(with))
	return c
}

func throws(err error, class ipc.Class) error {
	if ipc.ClassOf(err) != class {
		return fmt.Errorf("got %s (%w), want %s", ipc.ClassOf(err), err, class)
	}
	return nil
}

func withWrongPassword(t *pb.Token) *pb.Token {
	t = proto.CloneOf(t)
	t.Password = bytes.Repeat([]byte{1}, len(t.Password))
	return t
}

func TestHadoopMasterOnAKeyedCluster(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	server := startServers(t, 1, withKeys(keys), withHadoop, withoutWork)[0]
	worker := newAgent(t, withKeys(keys), withHadoop, withFlags("-work"), joining(server)).start()
	eventually(t, "the worker", func() error { return contains(server.get(yarnAPI+"/nodes?states=RUNNING").Body, worker.Address) })
	plain := newAgent(t, withKeys(keys), withFlags("-work"), joining(server)).start()
	eventually(t, "a worker without -hadoop", func() error { return contains(server.get("/v1/workers").Body, plain.Name) })
	must(t, contains(server.get(yarnAPI+"/metrics").Body, `"totalNodes":1`, `"totalVirtualCores":4`))
	ada := server.newToken("ada", `queue "default" { policy = "submit" }
		node_prefix "" { policy = "read" }`)
	conf := filepath.Join(sandbox(t), "conf")
	server.as(ada.SecretID).ok(t, "hadoop", "config", "-out", conf)
	file, err := os.ReadFile(filepath.Join(conf, siteconfig.TokenFile))
	must(t, err)
	credentials, err := token.DecodeFile(file)
	must(t, err)
	delegation := credentials.Tokens[0].Token

	stranger := hadooptest.Dial(t, server.managerAddr())
	must(t, stranger.Claim("ada"))
	_, err = hadooptest.Call(stranger, ipc.GetNewApplication, &pb.GetNewApplicationRequest{})
	must(t, throws(err, ipc.AccessDenied))
	must(t, throws(hadooptest.Dial(t, server.managerAddr()).LogIn(withWrongPassword(delegation)), ipc.InvalidToken))

	client := logInToHadoop(t, server.managerAddr(), delegation)
	// As in YARN, a login by token allows none of the three, and leaves the token as it is.
	_, getErr := hadooptest.Call(client, ipc.GetDelegationToken, &pb.GetDelegationTokenRequest{Renewer: new("ada")})
	_, renewErr := hadooptest.Call(client, ipc.RenewDelegationToken, &pb.RenewDelegationTokenRequest{Token: delegation})
	_, cancelErr := hadooptest.Call(client, ipc.CancelDelegationToken, &pb.CancelDelegationTokenRequest{Token: delegation})
	must(t, contains(fmt.Sprint(getErr), "cannot get, renew or cancel"))
	must(t, cmp.Or(throws(getErr, ipc.AccessDenied), throws(renewErr, ipc.AccessDenied), throws(cancelErr, ipc.AccessDenied)))
	id := callHadoop(t, client, ipc.GetNewApplication, &pb.GetNewApplicationRequest{}).ApplicationId
	callHadoop(t, client, ipc.SubmitApplication, &pb.SubmitApplicationRequest{
		ApplicationSubmissionContext: &pb.ApplicationSubmissionContext{ApplicationId: id, UnmanagedAm: new(true)},
	})
	report := callHadoop(t, client, ipc.GetApplicationReport, &pb.GetApplicationReportRequest{ApplicationId: id}).ApplicationReport
	must(t, equal(report.GetUser(), "ada"))

	master := logInToHadoop(t, server.managerAddr(), report.AmRmToken)
	_, err = hadooptest.Call(master, ipc.Allocate, &pb.AllocateRequest{})
	must(t, throws(err, ipc.MasterNotRegistered))
	callHadoop(t, master, ipc.RegisterApplicationMaster, &pb.RegisterApplicationMasterRequest{})
	ask := func(memory int64) *pb.AllocateRequest {
		return &pb.AllocateRequest{Ask: []*pb.ResourceRequest{{ResourceName: new("*"), NumContainers: new(int32(1)), Capability: &pb.Resource{Memory: &memory}}}}
	}
	_, err = hadooptest.Call(master, ipc.Allocate, ask(8193))
	must(t, throws(err, ipc.InvalidResourceRequest))
	news := callHadoop(t, master, ipc.Allocate, ask(896))
	must(t, equal(news.GetNumClusterNodes(), 1))
	must(t, equal(len(callHadoop(t, client, ipc.GetClusterNodes, &pb.GetClusterNodesRequest{}).NodeReports), 1))
	must(t, equal(callHadoop(t, client, ipc.GetClusterMetrics, &pb.GetClusterMetricsRequest{}).ClusterMetrics.GetNumNodeManagers(), 1))
	awaitNews := func(what string, count func() int) {
		eventually(t, what, func() error {
			if count() == 0 {
				news = callHadoop(t, master, ipc.Allocate, &pb.AllocateRequest{ResponseId: news.ResponseId})
			}
			return equal(count(), 1)
		})
	}
	awaitNews("a grant", func() int { return len(news.AllocatedContainers) })
	grant, login := news.AllocatedContainers[0], news.NmTokens[0].Token
	must(t, equal(grant.Resource.GetMemory(), 1024))

	must(t, throws(hadooptest.Dial(t, hadoop.NodeAddress(worker.Address)).LogIn(withWrongPassword(login)), ipc.InvalidToken))
	node := logInToHadoop(t, hadoop.NodeAddress(worker.Address), login)
	start := func(with *pb.Token) *pb.StartContainersRequest {
		// Like Java's login, id fails for a uid without a name.
		launch := &pb.ContainerLaunchContext{Command: []string{"id -un >><LOG_DIR>/stdout && test $USER = ada && exit 7"}}
		return &pb.StartContainersRequest{StartContainerRequest: []*pb.StartContainerRequest{{ContainerToken: with, ContainerLaunchContext: launch}}}
	}
	_, err = hadooptest.Call(node, ipc.StartContainers, start(withWrongPassword(grant.ContainerToken)))
	must(t, throws(err, ipc.InvalidToken))
	must(t, equal(len(callHadoop(t, node, ipc.StartContainers, start(grant.ContainerToken)).SucceededRequests), 1))
	must(t, contains(callHadoop(t, node, ipc.StartContainers, start(grant.ContainerToken)).String(), "already"))
	awaitNews("the exit", func() int { return len(news.CompletedContainerStatuses) })
	must(t, equal(news.CompletedContainerStatuses[0].GetExitStatus(), 7))

	server.muster("acl", "token", "delete", "-id", ada.AccessorID)
	_, err = hadooptest.Call(client, ipc.GetNewApplication, &pb.GetNewApplicationRequest{})
	must(t, throws(err, ipc.AccessDenied))
}

func TestHadoopTokenOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 3, withHadoop, withoutWork)
	leader := leaderOf(t, servers...)
	others := except(servers, leader)
	must(t, contains(readText(filepath.Join(leader.hadoopConfig(), "yarn-site.xml")), leader.managerAddr()))
	asAda := func(a *agent) *hadooptest.Client {
		c := hadooptest.Dial(t, a.managerAddr())
		must(t, c.Claim("ada"))
		return c
	}
	_, err := hadooptest.Call(asAda(others[0]), ipc.GetClusterMetrics, &pb.GetClusterMetricsRequest{})
	must(t, throws(err, ipc.Standby))
	var issued *pb.GetDelegationTokenResponse
	eventually(t, "a token", func() error {
		issued, err = hadooptest.Call(asAda(leaderOf(t, servers...)), ipc.GetDelegationToken, &pb.GetDelegationTokenRequest{Renewer: new("ada")})
		return err
	})
	eventually(t, "three voters", func() error {
		return equal(bytes.Count([]byte(leader.get("/v1/operator/raft/configuration").Body), []byte(`"Voter":true`)), 3)
	})

	leader.kill()
	eventually(t, "a new leader to take the token", func() error {
		leader = leaderOf(t, others...)
		return hadooptest.Dial(t, leader.managerAddr()).LogIn(issued.Token)
	})
	ada := asAda(leader)
	_, renewErr := hadooptest.Call(ada, ipc.RenewDelegationToken, &pb.RenewDelegationTokenRequest{Token: issued.Token})
	_, cancelErr := hadooptest.Call(ada, ipc.CancelDelegationToken, &pb.CancelDelegationTokenRequest{Token: issued.Token})
	must(t, cmp.Or(renewErr, cancelErr))
	_, err = hadooptest.Call(logInToHadoop(t, leader.managerAddr(), issued.Token), ipc.GetApplications, &pb.GetApplicationsRequest{})
	must(t, throws(err, ipc.AccessDenied))
}

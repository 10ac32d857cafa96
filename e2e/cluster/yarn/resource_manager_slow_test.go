//go:build slow

package yarn

import (
	"cmp"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

func TestResourceManagerCallsAndRights(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t)
	client.Muster("apply", WriteWorkload(t, `
queue "eng"    { guarantee = "50%%" }
queue "eng.ci" { guarantee = "100%%" }
queue "old"    { stopped = true }`))
	as := func(user, rules string) *yarn { return yarnAs(client, client.NewToken(user, rules).SecretID, "") }
	const submitter = `queue_prefix "eng" { policy = "submit" }`
	ann, bob, cat, dan := as("ann", submitter), as("bob", submitter), as("cat", `key "a" { policy = "read" }`), as("dan", submitter)
	admin, nobody, ctx := yarnAs(client, client.Header.Get("X-Consul-Token"), ""), yarnAs(client, "", "ann"), t.Context()

	called(nobody.GetNewApplication(ctx, nil)).refused(t, codes.PermissionDenied)
	called(nobody.GetAllApplications(ctx, nil)).refused(t, codes.PermissionDenied)
	called(nobody.GetClusterMetrics(ctx, nil)).refused(t, codes.PermissionDenied)
	called(nobody.GetClusterNodes(ctx, nil)).refused(t, codes.PermissionDenied)
	called(nobody.GetQueueInfo(ctx, nil)).refused(t, codes.PermissionDenied)
	called(nobody.GetQueueUserAclsInfo(ctx, nil)).refused(t, codes.PermissionDenied)
	nobody.delegate(&pb.GetDelegationTokenRequest{}).refused(t, codes.PermissionDenied)
	nobody.allocate(asking()).refused(t, codes.PermissionDenied, "only a master")

	type submission = pb.ApplicationSubmissionContext
	ann.trySubmit(&submission{UnmanagedAm: true}).refused(t, codes.PermissionDenied, `"default"`)
	ann.trySubmit(&submission{Queue: "eng.ci"}).refused(t, codes.InvalidArgument, "command")
	ann.trySubmit(&submission{Queue: "eng", UnmanagedAm: true}).refused(t, codes.InvalidArgument, "has children")
	admin.trySubmit(&submission{Queue: "old", UnmanagedAm: true}).refused(t, codes.FailedPrecondition, "is stopped")
	admin.trySubmit(&submission{ApplicationId: &pb.ApplicationId{Id: 1}, UnmanagedAm: true}).refused(t, codes.InvalidArgument, "has not issued")
	spec := &submission{Queue: "eng.ci", ApplicationTags: []string{"nightly"}, AmContainerSpec: &pb.ContainerLaunchContext{Application_ACLs: []*pb.ApplicationACLMap{
		{AccessType: pb.ApplicationAccessType_APPACCESS_VIEW_APP, Acl: "cat staff"}, {AccessType: pb.ApplicationAccessType_APPACCESS_MODIFY_APP, Acl: "x,dan"},
	}}}
	app, master := ann.unmanaged(spec)
	id := app.ApplicationId
	ann.trySubmit(spec).ok(t)
	bob.trySubmit(spec).refused(t, codes.FailedPrecondition, "is taken")
	master.await(asking(cores("*", 1)), 1, 0)
	Must(t, Contains(client.As(app.MasterToken).Fails(t, "status"), "Permission denied"))

	viewed, blanked := cat.report(id).ok(t), bob.report(id).ok(t)
	Must(t, cmp.Or(Equal(viewed.User, "ann"), Equal(viewed.Host, "here"), Equal(viewed.MasterToken, ""), Equal(viewed.AppResource_Usage.NumUsedContainers, 1)))
	Must(t, cmp.Or(Equal(blanked.ApplicationTags, []string{"nightly"}), Equal(blanked.Host+blanked.TrackingUrl+blanked.MasterToken, "")))
	nobody.report(id).refused(t, codes.PermissionDenied)
	ann.report(&pb.ApplicationId{Id: 77}).refused(t, codes.NotFound)
	admin.submit(&submission{UnmanagedAm: true})
	Must(t, Equal(len(called(admin.GetAllApplications(ctx, nil)).ok(t).Applications), 2))
	listed := called(bob.GetAllApplications(ctx, nil)).ok(t).Applications
	Must(t, cmp.Or(Equal(len(listed), 1), Equal(listed[0].Host, "")))

	Must(t, Equal(called(admin.GetClusterMetrics(ctx, nil)).ok(t).ClusterMetrics.NumActiveNms, 1))
	node := called(admin.GetClusterNodes(ctx, nil)).ok(t).NodeReports[0]
	Must(t, cmp.Or(Equal(node.NodeId.Host, client.Name), Equal(node.Used.VirtualCores, 1), Equal(node.Capability.Memory, 8192)))
	root := called(admin.GetQueueInfo(ctx, &pb.GetQueueInfoRequest{QueueName: "root", IncludeChildQueues: true})).ok(t).QueueInfo
	Must(t, cmp.Or(Equal(len(root.ChildQueues), 3), Equal(len(root.ChildQueues[1].ChildQueues), 0), Equal(root.ChildQueues[2].State, pb.QueueState_Q_STOPPED)))
	eng := called(ann.GetQueueInfo(ctx, &pb.GetQueueInfoRequest{QueueName: "eng", IncludeApplications: true, IncludeChildQueues: true, Recursive: true})).ok(t).QueueInfo
	Must(t, cmp.Or(Equal(eng.Capacity, 0.5), Equal(eng.CurrentCapacity, 0.5), Equal(len(eng.Applications), 1), Equal(eng.ChildQueues[0].QueueName, "eng.ci")))
	called(ann.GetQueueInfo(ctx, &pb.GetQueueInfoRequest{QueueName: "old"})).refused(t, codes.NotFound)
	rights := called(ann.GetQueueUserAclsInfo(ctx, nil)).ok(t).QueueUserAcls
	Must(t, cmp.Or(Equal(len(rights), 2), Equal(rights[0].UserAcls, []pb.QueueACL{pb.QueueACL_QACL_SUBMIT_APPLICATIONS})))

	bob.kill(id).refused(t, codes.PermissionDenied, `"ann"`)
	cat.kill(id).refused(t, codes.PermissionDenied)
	ann.kill(&pb.ApplicationId{Id: 77}).refused(t, codes.NotFound)
	dan.kill(id).ok(t)
	ann.kill(id).ok(t)
	Must(t, Contains(ann.awaitState(id, pb.YarnApplicationState_KILLED, 1).Diagnostics, `killed by user "dan"`))
	master.allocate(asking()).refused(t, codes.NotFound, "killed")
	admin.awaitEmpty()
}

func TestDelegationTokensAcrossAFailover(t *testing.T) {
	t.Parallel()
	keys := Keygen(t)
	servers := StartServers(t, 3, WithKeys(keys), WithoutWork)
	leader := LeaderOf(t, servers...)
	a := Except(servers, leader)[0]
	annToken := a.NewToken("ann", `queue "default" { policy = "submit" }`+"\n"+`key_prefix "" { policy = "write" }`)
	ann, bob := yarnAs(a, annToken.SecretID, ""), yarnAs(a, a.NewToken("bob", `key "a" { policy = "read" }`).SecretID, "")
	orphan := ann.delegate(&pb.GetDelegationTokenRequest{}).ok(t).ApplicationToken
	checkDelegation(t, ann, bob, yarnAs(a, keys.Token(), ""), func() {
		leader.Kill()
		LeaderOf(t, servers...)
	})

	ann.renew(orphan).refused(t, codes.PermissionDenied, "names no renewer")
	Must(t, Contains(a.As(string(orphan.Password)).Fails(t, "kv", "put", "a", "b"), "Permission denied"))
	a.As(string(orphan.Password)).OK(t, "status")
	a.Muster("acl", "token", "delete", "-accessor-id", annToken.AccessorID)
	Must(t, Contains(a.As(string(orphan.Password)).Fails(t, "status"), "revoked"))
}

func TestLiveFleetTakesItsGuaranteeFromABatchJob(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithFlags("-cpu=10", "-memory=16GiB"))
	Must(t, Contains(dev.Muster("apply", WriteWorkload(t, `
queue "live"  { guarantee = "70%%" }
queue "batch" { guarantee = "30%%" }`)), "queue live: created", "queue batch: created"))
	apply := func(kind, name, queue string, count int) {
		dev.Muster("apply", "-detach", WriteWorkload(t, "%s %q {\nqueue = %q\ncount = %d\ncpu = 1\ncommand = %s\n}", kind, name, queue, count, IdleStandIn.HCL()))
	}
	apply("job", "bake", "batch", 20)
	dev.AwaitReady("bake", 10)

	apply("fleet", "live", "live", 9)
	dev.AwaitReady("live", 7)
	Must(t, Equal(dev.Phases("bake"), map[api.Phase]int{api.PhaseRunning: 3, api.PhasePreempted: 7}))
	Eventually(t, "the numbers", func() error {
		return Contains(dev.Muster("why", "live"),
			"2 of 9 waiting: each needs 1 cpu; queue live uses 7 of its 7 guaranteed; 0 free on 1 node; queue batch is within its guarantee")
	})
	Must(t, Contains(dev.Muster("queues"), "7 cpu and 1.8 GiB", "(70%)"))
	Must(t, Contains(dev.Muster("status", "bake"), "preempted for the guarantee of queue live"))

	Must(t, Contains(dev.Refuses("delete", "-queue", "live"), `fleet "live" is in it`))
	dev.Muster("delete", "live")
	dev.Muster("delete", "-queue", "live")
	dev.AwaitReady("bake", 10)
	Must(t, Contains(dev.Refuses("run", "-queue", "live", "--", "true"), `there is no queue "live"`))
}

func TestNobodyLiftsTheLimitsOfTheirOwnQueue(t *testing.T) {
	t.Parallel()
	_, client := StartKeyed(t)
	client.Muster("apply", WriteWorkload(t, `queue "eng" { max = "50%%" }`))
	lead := client.As(client.NewToken("lead", `queue_prefix "eng" { policy = "admin" }`).SecretID)
	Must(t, Contains(lead.Fails(t, "apply", WriteWorkload(t, `queue "eng" {}`)), "Permission denied"))
	Must(t, Contains(lead.Fails(t, "delete", "-queue", "eng"), "Permission denied"))
	lead.OK(t, "apply", WriteWorkload(t, `queue "eng.ci" {}`))
	if shown := lead.OK(t, "queues"); !strings.Contains(shown, "eng.ci") || strings.Contains(shown, "default") {
		t.Errorf("the queues shown are not those that the token may read:\n%s", shown)
	}
	lead.OK(t, "delete", "eng.ci", "-queue")
}

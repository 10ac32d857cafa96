package yarn

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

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

func (y *yarn) delegate(req *pb.GetDelegationTokenRequest) answer[*pb.GetDelegationTokenResponse] {
	return called(y.GetDelegationToken(y.t.Context(), req))
}

func (y *yarn) renew(token *pb.DelegationToken) answer[int64] {
	reply, err := y.RenewDelegationToken(y.t.Context(), &pb.RenewDelegationTokenRequest{DelegationToken: token})
	return called(reply.GetNextExpiryTs(), err)
}

func (y *yarn) cancel(token *pb.DelegationToken) answer[*pb.CancelDelegationTokenResponse] {
	return called(y.CancelDelegationToken(y.t.Context(), &pb.CancelDelegationTokenRequest{DelegationToken: token}))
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

func TestDelegationTokensOnAnOpenCluster(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithoutWork)
	checkDelegation(t, yarnAs(dev, "", "ann"), yarnAs(dev, "", "bob"), yarnAs(dev, "", "cat"), func() {})
}

func checkDelegation(t *testing.T, ann, bob, other *yarn, meanwhile func()) {
	ann.delegate(&pb.GetDelegationTokenRequest{Life: durationpb.New(200 * time.Hour)}).refused(t, codes.InvalidArgument, "life")
	issued := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob"}).ok(t)
	capped := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob", Life: durationpb.New(time.Hour)}).ok(t)
	brief := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob", Term: durationpb.New(time.Second)}).ok(t).ApplicationToken
	cancelled := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob"}).ok(t).ApplicationToken
	bob.cancel(cancelled).ok(t)
	meanwhile()

	using := func(token *pb.DelegationToken) *yarn { return yarnAs(ann.agent, string(token.Password), "eve") }
	token, holder := issued.ApplicationToken, using(issued.ApplicationToken)
	Must(t, Equal(holder.submit(&pb.ApplicationSubmissionContext{UnmanagedAm: true}).User, "ann"))
	holder.delegate(&pb.GetDelegationTokenRequest{}).refused(t, codes.PermissionDenied, "a delegation token cannot")
	ann.renew(token).refused(t, codes.PermissionDenied, `only user "bob"`)
	other.renew(token).refused(t, codes.PermissionDenied)
	Eventually(t, "the brief token to expire", func() error {
		_, err := using(brief).GetAllApplications(t.Context(), nil)
		return Equal(err != nil, true)
	})
	bob.renew(brief).refused(t, codes.NotFound, "expired")
	if next := bob.renew(token).ok(t); next <= issued.ExpiryTs || next > issued.MaxTs {
		t.Errorf("a token that expired at %d, and at %d at the latest, was renewed to %d", issued.ExpiryTs, issued.MaxTs, next)
	}
	Must(t, Equal(bob.renew(capped.ApplicationToken).ok(t), capped.MaxTs))

	other.cancel(token).refused(t, codes.PermissionDenied, "only its owner or its renewer")
	ann.cancel(token).ok(t)
	for _, gone := range []*pb.DelegationToken{token, cancelled} {
		called(using(gone).GetAllApplications(t.Context(), nil)).refused(t, codes.PermissionDenied, "revoked")
		bob.renew(gone).refused(t, codes.NotFound)
		ann.cancel(gone).refused(t, codes.NotFound)
	}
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

func TestQueueTree(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	file := WriteWorkload(t, `
queue "eng.ci"  { max = "50%%" }
queue "eng"     { guarantee = { cpu = "60%%", memory = "40%%" } }
queue "eng.web" { guarantee = "100%%" }
queue "eng-old" { stopped = true }`)
	dev.Muster("apply", file)
	Must(t, Contains(dev.Muster("apply", file), "queue eng: unchanged"))
	Must(t, Contains(dev.Muster("queues"), "├─ eng.ci", "└─ eng.web", "(60%, 40%)", "(40%, 60%)"))

	run := func(queue string) []string {
		return append([]string{"run", "-queue", queue, "--"}, FlakyStandIn.Argv("none")...)
	}
	Must(t, Contains(dev.Muster(run("eng.ci")...), "index 0 starts"))
	Must(t, Contains(dev.Refuses(run("eng")...), "has children"))
	Must(t, Contains(dev.Refuses(run("eng-old")...), "is stopped"))
	dev.Muster("delete", "-queue", "eng.ci")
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

package e2e

import (
	"cmp"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

func TestResourceManagerCallsAndRights(t *testing.T) {
	t.Parallel()
	_, client := startKeyed(t)
	client.muster("apply", writeWorkload(t, `
queue "eng"    { guarantee = "50%%" }
queue "eng.ci" { guarantee = "100%%" }
queue "old"    { stopped = true }`))
	as := func(user, rules string) *yarn { return client.yarnAs(client.newToken(user, rules).SecretID, "") }
	const submitter = `queue_prefix "eng" { policy = "submit" }`
	ann, bob, cat, dan := as("ann", submitter), as("bob", submitter), as("cat", `key "a" { policy = "read" }`), as("dan", submitter)
	admin, nobody, ctx := client.yarnAs(client.Header.Get("X-Consul-Token"), ""), client.yarnAs("", "ann"), t.Context()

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
	must(t, contains(client.as(app.MasterToken).fails(t, "status"), "Permission denied"))

	viewed, blanked := cat.report(id).ok(t), bob.report(id).ok(t)
	must(t, cmp.Or(equal(viewed.User, "ann"), equal(viewed.Host, "here"), equal(viewed.MasterToken, ""), equal(viewed.AppResource_Usage.NumUsedContainers, 1)))
	must(t, cmp.Or(equal(blanked.ApplicationTags, []string{"nightly"}), equal(blanked.Host+blanked.TrackingUrl+blanked.MasterToken, "")))
	nobody.report(id).refused(t, codes.PermissionDenied)
	ann.report(&pb.ApplicationId{Id: 77}).refused(t, codes.NotFound)
	admin.submit(&submission{UnmanagedAm: true})
	must(t, equal(len(called(admin.GetAllApplications(ctx, nil)).ok(t).Applications), 2))
	listed := called(bob.GetAllApplications(ctx, nil)).ok(t).Applications
	must(t, cmp.Or(equal(len(listed), 1), equal(listed[0].Host, "")))

	must(t, equal(called(admin.GetClusterMetrics(ctx, nil)).ok(t).ClusterMetrics.NumActiveNms, 1))
	node := called(admin.GetClusterNodes(ctx, nil)).ok(t).NodeReports[0]
	must(t, cmp.Or(equal(node.NodeId.Host, client.Name), equal(node.Used.VirtualCores, 1), equal(node.Capability.Memory, 8192)))
	root := called(admin.GetQueueInfo(ctx, &pb.GetQueueInfoRequest{QueueName: "root", IncludeChildQueues: true})).ok(t).QueueInfo
	must(t, cmp.Or(equal(len(root.ChildQueues), 3), equal(len(root.ChildQueues[1].ChildQueues), 0), equal(root.ChildQueues[2].State, pb.QueueState_Q_STOPPED)))
	eng := called(ann.GetQueueInfo(ctx, &pb.GetQueueInfoRequest{QueueName: "eng", IncludeApplications: true, IncludeChildQueues: true, Recursive: true})).ok(t).QueueInfo
	must(t, cmp.Or(equal(eng.Capacity, 0.5), equal(eng.CurrentCapacity, 0.5), equal(len(eng.Applications), 1), equal(eng.ChildQueues[0].QueueName, "eng.ci")))
	called(ann.GetQueueInfo(ctx, &pb.GetQueueInfoRequest{QueueName: "old"})).refused(t, codes.NotFound)
	rights := called(ann.GetQueueUserAclsInfo(ctx, nil)).ok(t).QueueUserAcls
	must(t, cmp.Or(equal(len(rights), 2), equal(rights[0].UserAcls, []pb.QueueACL{pb.QueueACL_QACL_SUBMIT_APPLICATIONS})))

	bob.kill(id).refused(t, codes.PermissionDenied, `"ann"`)
	cat.kill(id).refused(t, codes.PermissionDenied)
	ann.kill(&pb.ApplicationId{Id: 77}).refused(t, codes.NotFound)
	dan.kill(id).ok(t)
	ann.kill(id).ok(t)
	must(t, contains(ann.awaitState(id, pb.YarnApplicationState_KILLED, 1).Diagnostics, `killed by user "dan"`))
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
	keys := keygen(t)
	servers := startServers(t, 3, withKeys(keys), withoutWork)
	leader := leaderOf(t, servers...)
	a := except(servers, leader)[0]
	annToken := a.newToken("ann", `queue "default" { policy = "submit" }`+"\n"+`key_prefix "" { policy = "write" }`)
	ann, bob := a.yarnAs(annToken.SecretID, ""), a.yarnAs(a.newToken("bob", `key "a" { policy = "read" }`).SecretID, "")
	orphan := ann.delegate(&pb.GetDelegationTokenRequest{}).ok(t).ApplicationToken
	checkDelegation(t, ann, bob, a.yarnAs(keys.token(), ""), func() {
		leader.kill()
		leaderOf(t, servers...)
	})

	ann.renew(orphan).refused(t, codes.PermissionDenied, "names no renewer")
	must(t, contains(a.as(string(orphan.Password)).fails(t, "kv", "put", "a", "b"), "Permission denied"))
	a.as(string(orphan.Password)).ok(t, "status")
	a.muster("acl", "token", "delete", "-accessor-id", annToken.AccessorID)
	must(t, contains(a.as(string(orphan.Password)).fails(t, "status"), "revoked"))
}

func TestDelegationTokensOnAnOpenCluster(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withoutWork)
	checkDelegation(t, dev.yarnAs("", "ann"), dev.yarnAs("", "bob"), dev.yarnAs("", "cat"), func() {})
}

func checkDelegation(t *testing.T, ann, bob, other *yarn, meanwhile func()) {
	ann.delegate(&pb.GetDelegationTokenRequest{Life: durationpb.New(200 * time.Hour)}).refused(t, codes.InvalidArgument, "life")
	issued := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob"}).ok(t)
	capped := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob", Life: durationpb.New(time.Hour)}).ok(t)
	brief := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob", Term: durationpb.New(time.Second)}).ok(t).ApplicationToken
	cancelled := ann.delegate(&pb.GetDelegationTokenRequest{Renewer: "bob"}).ok(t).ApplicationToken
	bob.cancel(cancelled).ok(t)
	meanwhile()

	using := func(token *pb.DelegationToken) *yarn { return ann.agent.yarnAs(string(token.Password), "eve") }
	token, holder := issued.ApplicationToken, using(issued.ApplicationToken)
	must(t, equal(holder.submit(&pb.ApplicationSubmissionContext{UnmanagedAm: true}).User, "ann"))
	holder.delegate(&pb.GetDelegationTokenRequest{}).refused(t, codes.PermissionDenied, "a delegation token cannot")
	ann.renew(token).refused(t, codes.PermissionDenied, `only user "bob"`)
	other.renew(token).refused(t, codes.PermissionDenied)
	eventually(t, "the brief token to expire", func() error {
		_, err := using(brief).GetAllApplications(t.Context(), nil)
		return equal(err != nil, true)
	})
	bob.renew(brief).refused(t, codes.NotFound, "expired")
	if next := bob.renew(token).ok(t); next <= issued.ExpiryTs || next > issued.MaxTs {
		t.Errorf("a token that expired at %d, and at %d at the latest, was renewed to %d", issued.ExpiryTs, issued.MaxTs, next)
	}
	must(t, equal(bob.renew(capped.ApplicationToken).ok(t), capped.MaxTs))

	other.cancel(token).refused(t, codes.PermissionDenied, "only its owner or its renewer")
	ann.cancel(token).ok(t)
	for _, gone := range []*pb.DelegationToken{token, cancelled} {
		called(using(gone).GetAllApplications(t.Context(), nil)).refused(t, codes.PermissionDenied, "revoked")
		bob.renew(gone).refused(t, codes.NotFound)
		ann.cancel(gone).refused(t, codes.NotFound)
	}
}

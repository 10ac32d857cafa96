package yarn

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/musterv1"
)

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

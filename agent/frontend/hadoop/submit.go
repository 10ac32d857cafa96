package hadoop

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// sparkConf is the resource that Spark's master looks up in the staging directory, to pass it on to executors.
const sparkConf = "__spark_conf__"

// Submit starts an application on the nodes that have MetaKey.
func Submit(ctx context.Context, client *rpc.Client, s *pb.ApplicationSubmissionContext) error {
	spec := &wire.ExternalSpec{
		ExternalSettings: structs.ExternalSettings{
			ID: applicationOf(s.GetApplicationId()), Title: s.GetApplicationName(), Type: s.GetApplicationType(), Tags: s.GetApplicationTags(),
			Unmanaged: s.GetUnmanagedAm(), MaxAttempts: max(int(s.GetMaxAppAttempts()), 0),
			FailureWindow: failureWindow(s.GetAttemptFailuresValidityInterval()),
		},
		Queue: strings.TrimPrefix(s.GetQueue(), view.RootQueue+"."), Priority: int(s.GetPriority().GetPriority()),
		Constraints: []structs.Constraint{{Key: MetaKey}},
	}
	for _, acl := range s.GetAmContainerSpec().GetApplicationAcls() {
		if users := structs.ParseUsers(acl.GetAcl()); acl.GetAccessType() == pb.ApplicationAccessType_APPACCESS_MODIFY_APP {
			spec.Modifiers = users
		} else {
			spec.Viewers = users
		}
	}
	size, labels := s.GetResource(), s.GetNodeLabelExpression()
	if asks := s.GetAmContainerResourceRequest(); len(asks) > 0 {
		size, labels = asks[0].GetCapability(), cmp.Or(labels, asks[0].GetNodeLabelExpression())
	}
	sizes, err := rpc.Sizes.Call(ctx, client, &structs.None{})
	if err := cmp.Or(err, refuseLabels(labels), refuseLifetime(s.GetApplicationTimeouts()), refuseField(s, submissionReservation, "reservations")); err != nil {
		return err
	}
	if !spec.Unmanaged {
		if spec.Master, err = launchOf(s.GetAmContainerSpec(), spec.ID, rpc.CredentialOf(ctx).User); err != nil {
			return err
		}
		spec.Master.Template.Env[envSubmitted] = strconv.FormatInt(time.Now().UnixMilli(), 10)
		for _, artifact := range spec.Master.Template.Artifacts {
			artifact.Stamp.Revisited = artifact.Path == sparkConf
		}
		if spec.Master.Template.Resources, err = round(size, sizes); err != nil {
			return err
		}
	}
	_, err = rpc.SubmitExternal.Call(ctx, client, spec)
	return err
}

// failureWindow is 0, which forgives nothing, for YARN's -1 and for an interval longer than muster keeps any.
func failureWindow(milliseconds int64) structs.Duration {
	if milliseconds < 0 || milliseconds > int64(structs.MaxDuration/structs.Millisecond) {
		return 0
	}
	return structs.Duration(milliseconds) * structs.Millisecond
}

func refuseLabels(expression string) error {
	if expression == "" {
		return nil
	}
	return ipc.InvalidResourceRequest.Errorf("%w", structs.Errorf(structs.Invalid, "muster has no node labels; remove the expression %q", expression))
}

func refuseLifetime(timeouts []*pb.ApplicationTimeoutMap) error {
	if slices.ContainsFunc(timeouts, func(t *pb.ApplicationTimeoutMap) bool { return t.GetTimeout() > 0 }) {
		return structs.Errorf(structs.Invalid, "muster does not limit an application's lifetime; remove the timeout")
	}
	return nil
}

package hadoop

import (
	"cmp"
	"context"
	"encoding/base64"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/launch"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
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

// What a launch context leaves in a template, for Host.Adapt to complete on the node.
const (
	// contextFile holds the commands and the environment, and becomes scriptFile.
	contextFile  = "launch_context"
	scriptFile   = "launch_container.sh"
	envUser      = "USER"
	envSubmitted = "APP_SUBMIT_TIME_ENV"
)

// launchOf translates a launch context. Its errors hold no secrets.
func launchOf(c *pb.ContainerLaunchContext, app structs.ApplicationID, user string) (structs.Launch, error) {
	if data := c.GetServiceData(); len(data) > 0 {
		return structs.Launch{}, ipc.InvalidAuxService.Errorf("%w", structs.Errorf(structs.Invalid,
			"The auxService:%s does not exist: muster runs no auxiliary services, such as for shuffle; turn its use off", data[0].GetKey()))
	}
	encoded, encodeErr := proto.Marshal(&pb.ContainerLaunchContext{Command: c.GetCommand(), Environment: c.GetEnvironment()})
	credentials, tokensErr := token.DecodeFile(c.GetTokens())
	if err := cmp.Or(launch.Check(c), encodeErr, tokensErr); err != nil {
		return structs.Launch{}, structs.Errorf(structs.Invalid, "%v", err)
	}
	// Containers share an account, so one could read the submitter's token out of another's home.
	credentials.Tokens = slices.DeleteFunc(credentials.Tokens, func(t *pb.CredentialsKV) bool {
		return t.GetToken().GetKind() == string(token.KindDelegation)
	})
	l := structs.Launch{Credentials: token.EncodeFile(credentials), Template: structs.Template{
		Command: []string{launch.Shell, scriptFile}, Env: map[string]string{envUser: user},
		Files: []structs.File{{Path: contextFile, Content: base64.StdEncoding.EncodeToString(encoded)}},
	}}
	for _, entry := range c.GetLocalResources() {
		artifact, err := artifactOf(entry.GetKey(), entry.GetValue(), app)
		if err != nil {
			return structs.Launch{}, err
		}
		l.Template.Artifacts = append(l.Template.Artifacts, artifact)
	}
	return l, nil
}

func artifactOf(name string, r *pb.LocalResource, app structs.ApplicationID) (structs.Artifact, error) {
	from := r.GetResource()
	address := url.URL{Scheme: cmp.Or(from.GetScheme(), "file"), Path: from.GetFile()}
	artifact := structs.Artifact{Path: path.Clean(name), Format: structs.FormatFile, Stamp: &structs.Stamp{Modified: r.GetTimestamp()}}
	switch address.Scheme {
	case "file":
		address.Path = path.Clean(address.Path)
	case "http", "https":
		if address.Host = from.GetHost(); from.GetPort() > 0 {
			address.Host = net.JoinHostPort(from.GetHost(), strconv.Itoa(int(from.GetPort())))
		}
		artifact.Stamp.Scope = app.String() // nothing tells when it changes
	default:
		return artifact, structs.Errorf(structs.Invalid, "local resource %q: muster cannot fetch a URL of the scheme %q; use file, http or https", name, address.Scheme)
	}
	artifact.URL = address.String()
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(strings.ToLower(address.Path), suffix) })
	}
	switch {
	case r.GetType() == pb.LocalResourceType_PATTERN:
		return artifact, structs.Errorf(structs.Invalid, "local resource %q: muster does not unpack by PATTERN; make it an ARCHIVE or a FILE", name)
	case r.GetType() != pb.LocalResourceType_ARCHIVE:
	case endsIn(".zip", ".jar"):
		artifact.Format = structs.FormatZip
	case endsIn(".tar", ".tar.gz", ".tgz"):
		artifact.Format = structs.FormatTar
	}
	return artifact, nil
}

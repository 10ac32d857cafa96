package hadoop

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/launch"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
)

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

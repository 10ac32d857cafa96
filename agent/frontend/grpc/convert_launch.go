package grpcapi

import (
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func specFromProto(c *musterv1.ApplicationSubmissionContext) (spec *wire.ExternalSpec, err error) {
	spec = &wire.ExternalSpec{Queue: c.GetQueue(), Priority: int(c.GetPriority().GetPriority()), ExternalSettings: structs.ExternalSettings{
		ID: applicationIDFromProto(c.GetApplicationId()), Title: c.GetApplicationName(), Type: c.GetApplicationType(), Tags: c.GetApplicationTags(),
		Unmanaged: c.GetUnmanagedAm(), MaxAttempts: int(c.GetMaxAppAttempts()),
		MasterTimeout: durationFromProto(c.GetMasterTimeout()), LeaseTimeout: durationFromProto(c.GetLeaseTimeout()),
	}}
	for _, acl := range c.GetAmContainerSpec().GetApplication_ACLs() {
		switch acl.GetAccessType() {
		case musterv1.ApplicationAccessType_APPACCESS_VIEW_APP:
			spec.Viewers = append(spec.Viewers, structs.ParseUsers(acl.GetAcl())...)
		case musterv1.ApplicationAccessType_APPACCESS_MODIFY_APP:
			spec.Modifiers = append(spec.Modifiers, structs.ParseUsers(acl.GetAcl())...)
		default:
			return nil, structs.Errorf(structs.Invalid, "an application ACL needs the accessType APPACCESS_VIEW_APP or APPACCESS_MODIFY_APP")
		}
	}
	if spec.Master, err = launchFromProto(c.GetAmContainerSpec()); c.GetResource() != nil {
		spec.Master.Template.Resources = resourceFromProto(c.GetResource())
	}
	return spec, err
}

func launchFromProto(c *musterv1.ContainerLaunchContext) (structs.Launch, error) {
	t := structs.Template{Command: c.GetArgv(), Resources: resourceFromProto(c.GetResource()), Image: c.GetImage(), User: c.GetRunAs()}
	if data := c.GetServiceData(); len(data) > 0 {
		return structs.Launch{}, structs.Errorf(structs.Invalid, "muster has no auxiliary service %q; leave service_data out", data[0].GetKey())
	}
	if len(c.GetCommand()) > 0 {
		if len(t.Command) > 0 {
			return structs.Launch{}, structs.Errorf(structs.Invalid, "the launch context has both command and argv; give one")
		}
		t.Command = []string{"/bin/sh", "-c", strings.Join(c.GetCommand(), " ")}
	}
	for _, pair := range c.GetEnvironment() {
		if t.Env == nil {
			t.Env = map[string]string{}
		}
		t.Env[pair.GetKey()] = pair.GetValue()
	}
	for _, entry := range c.GetLocalResources() {
		switch r := entry.GetValue(); {
		case r.GetResource() != nil && (len(r.GetContents()) > 0 || r.GetExecutable()):
			return structs.Launch{}, structs.Errorf(structs.Invalid, "local resource %q has a URL, so it cannot have contents or executable", entry.GetKey())
		case r.GetResource() != nil:
			t.Artifacts = append(t.Artifacts, artifactFromProto(entry.GetKey(), r))
		case r.GetChecksum() != "" || r.GetType() == musterv1.LocalResourceType_ARCHIVE:
			return structs.Launch{}, structs.Errorf(structs.Invalid, "local resource %q has no URL, so it cannot have a checksum or be an ARCHIVE", entry.GetKey())
		default:
			t.Files = append(t.Files, structs.File{Path: entry.GetKey(), Content: string(r.GetContents()), Executable: r.GetExecutable()})
		}
	}
	return structs.Launch{Template: t, Credentials: c.GetContainerTokens()}, nil
}

func artifactFromProto(name string, r *musterv1.LocalResource) structs.Artifact {
	from := url.URL{Scheme: r.GetResource().GetScheme(), Host: r.GetResource().GetHost(), Path: r.GetResource().GetFile()}
	if port := r.GetResource().GetPort(); port > 0 {
		from.Host = net.JoinHostPort(from.Host, strconv.Itoa(int(port)))
	}
	artifact := structs.Artifact{Path: name, URL: from.String(), Checksum: r.GetChecksum()}
	switch extension := strings.ToLower(path.Ext(from.Path)); {
	case r.GetType() == musterv1.LocalResourceType_FILE:
		artifact.Format = structs.FormatFile
	case r.GetType() != musterv1.LocalResourceType_ARCHIVE:
	case extension == ".zip" || extension == ".jar":
		artifact.Format = structs.FormatZip
	default:
		artifact.Format = structs.FormatTar
	}
	return artifact
}

package grpcapi

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func applicationIDFromProto(id *musterv1.ApplicationId) structs.ApplicationID {
	return structs.ApplicationID{Cluster: id.GetClusterTimestamp(), Number: int(id.GetId())}
}

func applicationIDToProto(id structs.ApplicationID) *musterv1.ApplicationId {
	return &musterv1.ApplicationId{ClusterTimestamp: id.Cluster, Id: int32(id.Number)}
}

func attemptIDFromProto(id *musterv1.ApplicationAttemptId) structs.AttemptID {
	return structs.AttemptID{Application: applicationIDFromProto(id.GetApplicationId()), Number: int(id.GetAttemptId())}
}

func attemptIDToProto(id structs.AttemptID) *musterv1.ApplicationAttemptId {
	return &musterv1.ApplicationAttemptId{ApplicationId: applicationIDToProto(id.Application), AttemptId: int32(id.Number)}
}

func containerIDFromProto(id *musterv1.ContainerId) structs.ContainerID {
	return structs.ContainerID{Attempt: attemptIDFromProto(id.GetAppAttemptId()), Number: id.GetId()}
}

func containerIDToProto(id structs.ContainerID) *musterv1.ContainerId {
	return &musterv1.ContainerId{AppId: applicationIDToProto(id.Attempt.Application), AppAttemptId: attemptIDToProto(id.Attempt), Id: id.Number}
}

func resourceFromProto(r *musterv1.Resource) structs.Resources {
	// A size that would overflow stays out of range, so that it is refused.
	mebibytes := min(max(structs.Bytes(r.GetMemory()), -1), structs.MaxMemory/structs.MiB+1)
	return structs.Resources{
		CPU: cmp.Or(structs.MilliCPU(r.GetMilliCpu()), structs.MilliCPU(r.GetVirtualCores())*structs.Core), Memory: mebibytes * structs.MiB,
	}
}

func resourceToProto(r structs.Resources) *musterv1.Resource {
	return &musterv1.Resource{Memory: int64(r.Memory / structs.MiB), VirtualCores: int32((r.CPU + structs.Core - 1) / structs.Core), MilliCpu: int64(r.CPU)}
}

func milliseconds(t structs.Time) int64 { return t.Std().UnixMilli() }

var (
	stages = map[view.Stage]musterv1.YarnApplicationState{
		view.StageAccepted: musterv1.YarnApplicationState_ACCEPTED,
		view.StageRunning:  musterv1.YarnApplicationState_RUNNING,
		view.StageFinished: musterv1.YarnApplicationState_FINISHED,
		view.StageFailed:   musterv1.YarnApplicationState_FAILED,
		view.StageKilled:   musterv1.YarnApplicationState_KILLED,
	}
	verdicts = map[structs.Verdict]musterv1.FinalApplicationStatus{
		"":                       musterv1.FinalApplicationStatus_APP_UNDEFINED,
		structs.VerdictSucceeded: musterv1.FinalApplicationStatus_APP_SUCCEEDED,
		structs.VerdictFailed:    musterv1.FinalApplicationStatus_APP_FAILED,
		structs.VerdictKilled:    musterv1.FinalApplicationStatus_APP_KILLED,
		structs.VerdictEnded:     musterv1.FinalApplicationStatus_APP_ENDED,
	}
	queueStates = map[string]musterv1.QueueState{
		"running": musterv1.QueueState_Q_RUNNING, "draining": musterv1.QueueState_Q_DRAINING, "stopped": musterv1.QueueState_Q_STOPPED,
	}
	nodeStates = map[structs.Refusal]musterv1.NodeState{
		structs.Fits:           musterv1.NodeState_NS_RUNNING,
		structs.RefusedSilent:  musterv1.NodeState_NS_LOST,
		structs.RefusedLeaving: musterv1.NodeState_NS_DECOMMISSIONING,
	}
)

// verdictFromProto passes on a number that it does not know, for the server to refuse.
func verdictFromProto(status musterv1.FinalApplicationStatus) structs.Verdict {
	for verdict, known := range verdicts {
		if known == status {
			return verdict
		}
	}
	return structs.Verdict(status.String())
}

func reportToProto(r view.ApplicationReport) *musterv1.ApplicationReport {
	return &musterv1.ApplicationReport{
		ApplicationId: applicationIDToProto(r.ID), CurrentApplicationAttemptId: attemptIDToProto(r.Attempt), MusterName: r.ID.Name(),
		User: r.User, Queue: r.Queue, Name: r.Title, ApplicationType: r.Type, ApplicationTags: r.Tags,
		Host: r.Host, RpcPort: int32(r.Port), TrackingUrl: r.TrackingURL, MasterToken: r.Secret,
		YarnApplicationState: stages[r.Stage], FinalApplicationStatus: verdicts[r.Verdict], Diagnostics: r.Diagnostics, Progress: r.Progress,
		StartTime: milliseconds(r.CreatedAt), FinishTime: milliseconds(r.EndedAt),
		AppResource_Usage: &musterv1.ApplicationResourceUsageReport{
			NumUsedContainers: int32(r.Containers), UsedResources: resourceToProto(r.Used), NumWaitingContainers: int32(r.Waiting),
		},
	}
}

func nodeReportToProto(n view.NodeReport) *musterv1.NodeReport {
	return &musterv1.NodeReport{
		NodeId: &musterv1.NodeId{Host: n.Node, Address: n.Address}, RackName: n.Rack,
		Used: resourceToProto(n.Used), Capability: resourceToProto(n.Capacity), NumContainers: int32(n.Containers),
		NodeState: cmp.Or(nodeStates[n.Trouble], musterv1.NodeState_NS_UNHEALTHY), HealthReport: string(n.Trouble),
	}
}

// queueToProto includes that many generations of children.
func queueToProto(q view.QueueReport, depth int) *musterv1.QueueInfo {
	info := &musterv1.QueueInfo{
		QueueName: q.Name, State: queueStates[q.State], Capacity: float32(q.Guarantee), MaximumCapacity: float32(q.Max), CurrentCapacity: float32(q.Load),
	}
	if depth > 0 {
		info.ChildQueues = structs.Each(q.Children, func(child view.QueueReport) *musterv1.QueueInfo { return queueToProto(child, depth-1) })
	}
	return info
}

func queueRightsToProto(r view.QueueRights) *musterv1.QueueUserACLInfo {
	info := &musterv1.QueueUserACLInfo{QueueName: r.Queue}
	if r.Submit {
		info.UserAcls = append(info.UserAcls, musterv1.QueueACL_QACL_SUBMIT_APPLICATIONS)
	}
	if r.Administer {
		info.UserAcls = append(info.UserAcls, musterv1.QueueACL_QACL_ADMINISTER_QUEUE)
	}
	return info
}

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

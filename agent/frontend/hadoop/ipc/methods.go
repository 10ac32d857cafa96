package ipc

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

// Protocol is the name of a Java interface, whose methods a server answers.
type Protocol string

// YARN's protocols. The resource manager serves the first two, and each node the third.
const (
	ClientProtocol    Protocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol    Protocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	ContainerProtocol Protocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

// Method ties a call's name to its messages.
type Method[Request, Reply proto.Message] struct {
	Protocol Protocol
	Name     string
}

// NewRequest returns an empty request.
func (Method[Request, Reply]) NewRequest() Request { return newMessage[Request]() }

// NewReply returns an empty reply.
func (Method[Request, Reply]) NewReply() Reply { return newMessage[Reply]() }

func newMessage[M proto.Message]() M {
	var none M
	return none.ProtoReflect().New().Interface().(M)
}

// The methods of ClientProtocol.
var (
	GetNewApplication           = declare[*pb.GetNewApplicationRequest, *pb.GetNewApplicationResponse](ClientProtocol, "getNewApplication")
	SubmitApplication           = declare[*pb.SubmitApplicationRequest, *pb.SubmitApplicationResponse](ClientProtocol, "submitApplication")
	GetApplicationReport        = declare[*pb.GetApplicationReportRequest, *pb.GetApplicationReportResponse](ClientProtocol, "getApplicationReport")
	GetApplications             = declare[*pb.GetApplicationsRequest, *pb.GetApplicationsResponse](ClientProtocol, "getApplications")
	ForceKillApplication        = declare[*pb.KillApplicationRequest, *pb.KillApplicationResponse](ClientProtocol, "forceKillApplication")
	MoveApplicationAcrossQueues = declare[*pb.MoveApplicationAcrossQueuesRequest, *pb.MoveApplicationAcrossQueuesResponse](ClientProtocol, "moveApplicationAcrossQueues")
	UpdateApplicationPriority   = declare[*pb.UpdateApplicationPriorityRequest, *pb.UpdateApplicationPriorityResponse](ClientProtocol, "updateApplicationPriority")
	UpdateApplicationTimeouts   = declare[*pb.UpdateApplicationTimeoutsRequest, *pb.UpdateApplicationTimeoutsResponse](ClientProtocol, "updateApplicationTimeouts")

	GetApplicationAttemptReport = declare[*pb.GetApplicationAttemptReportRequest, *pb.GetApplicationAttemptReportResponse](ClientProtocol, "getApplicationAttemptReport")
	GetApplicationAttempts      = declare[*pb.GetApplicationAttemptsRequest, *pb.GetApplicationAttemptsResponse](ClientProtocol, "getApplicationAttempts")
	FailApplicationAttempt      = declare[*pb.FailApplicationAttemptRequest, *pb.FailApplicationAttemptResponse](ClientProtocol, "failApplicationAttempt")
	GetContainerReport          = declare[*pb.GetContainerReportRequest, *pb.GetContainerReportResponse](ClientProtocol, "getContainerReport")
	GetContainers               = declare[*pb.GetContainersRequest, *pb.GetContainersResponse](ClientProtocol, "getContainers")
	SignalToContainer           = declare[*pb.SignalContainerRequest, *pb.SignalContainerResponse](ClientProtocol, "signalToContainer")

	GetClusterMetrics    = declare[*pb.GetClusterMetricsRequest, *pb.GetClusterMetricsResponse](ClientProtocol, "getClusterMetrics")
	GetClusterNodes      = declare[*pb.GetClusterNodesRequest, *pb.GetClusterNodesResponse](ClientProtocol, "getClusterNodes")
	GetClusterNodeLabels = declare[*pb.GetClusterNodeLabelsRequest, *pb.GetClusterNodeLabelsResponse](ClientProtocol, "getClusterNodeLabels")
	GetResourceTypeInfo  = declare[*pb.GetAllResourceTypeInfoRequest, *pb.GetAllResourceTypeInfoResponse](ClientProtocol, "getResourceTypeInfo")
	GetQueueInfo         = declare[*pb.GetQueueInfoRequest, *pb.GetQueueInfoResponse](ClientProtocol, "getQueueInfo")
	GetQueueUserAcls     = declare[*pb.GetQueueUserAclsInfoRequest, *pb.GetQueueUserAclsInfoResponse](ClientProtocol, "getQueueUserAcls")

	GetDelegationToken    = declare[*pb.GetDelegationTokenRequest, *pb.GetDelegationTokenResponse](ClientProtocol, "getDelegationToken")
	RenewDelegationToken  = declare[*pb.RenewDelegationTokenRequest, *pb.RenewDelegationTokenResponse](ClientProtocol, "renewDelegationToken")
	CancelDelegationToken = declare[*pb.CancelDelegationTokenRequest, *pb.CancelDelegationTokenResponse](ClientProtocol, "cancelDelegationToken")
)

// The methods of MasterProtocol.
var (
	RegisterApplicationMaster = declare[*pb.RegisterApplicationMasterRequest, *pb.RegisterApplicationMasterResponse](MasterProtocol, "registerApplicationMaster")
	Allocate                  = declare[*pb.AllocateRequest, *pb.AllocateResponse](MasterProtocol, "allocate")
	FinishApplicationMaster   = declare[*pb.FinishApplicationMasterRequest, *pb.FinishApplicationMasterResponse](MasterProtocol, "finishApplicationMaster")
)

// The methods of ContainerProtocol.
var (
	StartContainers      = declare[*pb.StartContainersRequest, *pb.StartContainersResponse](ContainerProtocol, "startContainers")
	StopContainers       = declare[*pb.StopContainersRequest, *pb.StopContainersResponse](ContainerProtocol, "stopContainers")
	GetContainerStatuses = declare[*pb.GetContainerStatusesRequest, *pb.GetContainerStatusesResponse](ContainerProtocol, "getContainerStatuses")
)

// declared lets a test hold every method against Hadoop's own.
var declared = map[methodName][2]protoreflect.Name{}

func declare[Request, Reply proto.Message](protocol Protocol, name string) Method[Request, Reply] {
	var (
		request Request
		reply   Reply
	)
	declared[methodName{protocol, name}] = [2]protoreflect.Name{proto.MessageName(request).Name(), proto.MessageName(reply).Name()}
	return Method[Request, Reply]{protocol, name}
}

// The methods of ClientProtocol that are for optional features.
var (
	GetResourceProfiles      = declare[*pb.GetAllResourceProfilesRequest, *pb.GetAllResourceProfilesResponse](ClientProtocol, "getResourceProfiles")
	GetResourceProfile       = declare[*pb.GetResourceProfileRequest, *pb.GetResourceProfileResponse](ClientProtocol, "getResourceProfile")
	GetNewReservation        = declare[*pb.GetNewReservationRequest, *pb.GetNewReservationResponse](ClientProtocol, "getNewReservation")
	SubmitReservation        = declare[*pb.ReservationSubmissionRequest, *pb.ReservationSubmissionResponse](ClientProtocol, "submitReservation")
	UpdateReservation        = declare[*pb.ReservationUpdateRequest, *pb.ReservationUpdateResponse](ClientProtocol, "updateReservation")
	DeleteReservation        = declare[*pb.ReservationDeleteRequest, *pb.ReservationDeleteResponse](ClientProtocol, "deleteReservation")
	ListReservations         = declare[*pb.ReservationListRequest, *pb.ReservationListResponse](ClientProtocol, "listReservations")
	GetNodeToLabels          = declare[*pb.GetNodesToLabelsRequest, *pb.GetNodesToLabelsResponse](ClientProtocol, "getNodeToLabels")
	GetLabelsToNodes         = declare[*pb.GetLabelsToNodesRequest, *pb.GetLabelsToNodesResponse](ClientProtocol, "getLabelsToNodes")
	GetClusterNodeAttributes = declare[*pb.GetClusterNodeAttributesRequest, *pb.GetClusterNodeAttributesResponse](ClientProtocol, "getClusterNodeAttributes")
	GetAttributesToNodes     = declare[*pb.GetAttributesToNodesRequest, *pb.GetAttributesToNodesResponse](ClientProtocol, "getAttributesToNodes")
	GetNodesToAttributes     = declare[*pb.GetNodesToAttributesRequest, *pb.GetNodesToAttributesResponse](ClientProtocol, "getNodesToAttributes")
)

// The methods of ContainerProtocol that act on a running container.
var (
	IncreaseContainersResource   = declare[*pb.IncreaseContainersResourceRequest, *pb.IncreaseContainersResourceResponse](ContainerProtocol, "increaseContainersResource")
	UpdateContainer              = declare[*pb.ContainerUpdateRequest, *pb.ContainerUpdateResponse](ContainerProtocol, "updateContainer")
	Localize                     = declare[*pb.ResourceLocalizationRequest, *pb.ResourceLocalizationResponse](ContainerProtocol, "localize")
	ReInitializeContainer        = declare[*pb.ReInitializeContainerRequest, *pb.ReInitializeContainerResponse](ContainerProtocol, "reInitializeContainer")
	GetLocalizationStatuses      = declare[*pb.GetLocalizationStatusesRequest, *pb.GetLocalizationStatusesResponse](ContainerProtocol, "getLocalizationStatuses")
	RestartContainer             = declare[*pb.ContainerId, *pb.RestartContainerResponse](ContainerProtocol, "restartContainer")
	RollbackLastReInitialization = declare[*pb.ContainerId, *pb.RollbackResponse](ContainerProtocol, "rollbackLastReInitialization")
	CommitLastReInitialization   = declare[*pb.ContainerId, *pb.CommitResponse](ContainerProtocol, "commitLastReInitialization")
	SignalOnNode                 = declare[*pb.SignalContainerRequest, *pb.SignalContainerResponse](ContainerProtocol, "signalToContainer")
)

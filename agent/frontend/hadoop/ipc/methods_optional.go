package ipc

import pb "github.com/muster-cluster/muster/rpc/hadooppb"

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

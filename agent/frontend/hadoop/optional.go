package hadoop

import (
	"context"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/structs"
)

// serveOptional answers as a resource manager does that has these features off.
func (m *manager) serveOptional() {
	noProfiles := ipc.FeatureNotEnabled.Errorf("Resource profile is not enabled: muster has none, so ask for memory and cores")
	throw(m, ipc.GetResourceProfiles, noProfiles)
	throw(m, ipc.GetResourceProfile, noProfiles)

	throw(m, ipc.GetNewReservation, errNoReservations)
	throw(m, ipc.SubmitReservation, errNoReservations)
	throw(m, ipc.UpdateReservation, errNoReservations)
	throw(m, ipc.DeleteReservation, errNoReservations)
	throw(m, ipc.ListReservations, errNoReservations)

	listNone(m, ipc.GetClusterNodeLabels)
	listNone(m, ipc.GetNodeToLabels)
	listNone(m, ipc.GetLabelsToNodes)
	listNone(m, ipc.GetClusterNodeAttributes)
	listNone(m, ipc.GetAttributesToNodes)
	listNone(m, ipc.GetNodesToAttributes)
}

var errNoReservations = ipc.Failure.Errorf("Reservation is not enabled: muster has none, so give the queue a guarantee")

func throw[Q, R proto.Message](m *manager, method ipc.Method[Q, R], err error) {
	serve(m, method, func(context.Context, Q) (none R, _ error) { return none, err })
}

func listNone[Q, R proto.Message](m *manager, method ipc.Method[Q, R]) {
	serve(m, method, func(context.Context, Q) (R, error) { return method.NewReply(), nil })
}

func (n *node) serveOptional() {
	refuseOnNode(n, ipc.IncreaseContainersResource)
	refuseOnNode(n, ipc.UpdateContainer)
	refuseOnNode(n, ipc.SignalOnNode)
	refuseOnNode(n, ipc.Localize)
	refuseOnNode(n, ipc.GetLocalizationStatuses)
	refuseOnNode(n, ipc.ReInitializeContainer)
	refuseOnNode(n, ipc.RestartContainer)
	refuseOnNode(n, ipc.RollbackLastReInitialization)
	refuseOnNode(n, ipc.CommitLastReInitialization)
}

func refuseOnNode[Q, R proto.Message](n *node, method ipc.Method[Q, R]) {
	serveNode(n, method, func(context.Context, Q) (none R, _ error) {
		return none, ipc.Failure.Errorf("muster does not offer %s; a container stays as it was started, so stop it and ask for another", method.Name)
	})
}

// The numbers of the fields, in Hadoop's messages and not in muster's, that ask for an optional feature.
const (
	submissionReservation   = 15
	registrationConstraints = 4
	allocationUpdates       = 7
	allocationScheduling    = 10
)

// refuseField fails if a message has a field that muster's schema lacks.
func refuseField(message proto.Message, field protowire.Number, feature string) error {
	for rest := message.ProtoReflect().GetUnknown(); len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest) // it has been parsed once
		if number == field {
			return structs.Errorf(structs.Invalid, "muster has no %s; leave them out of the request", feature)
		}
		rest = rest[size:]
	}
	return nil
}

package e2e

import (
	"cmp"
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func TestHadoopsOptionalFeaturesAreOff(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withHadoop)
	c := hadooptest.Dial(t, dev.managerAddr())
	must(t, c.Claim("ada"))
	_, err := hadooptest.Call(c, ipc.GetResourceProfiles, &pb.GetAllResourceProfilesRequest{})
	must(t, throws(err, ipc.FeatureNotEnabled))
	_, err = hadooptest.Call(c, ipc.GetNewReservation, &pb.GetNewReservationRequest{})
	must(t, throws(err, ipc.Failure))
	must(t, contains(err.Error(), "Reservation is not enabled"))
	callHadoop(t, c, ipc.GetNodeToLabels, &pb.GetNodesToLabelsRequest{})
	callHadoop(t, c, ipc.GetClusterNodeAttributes, &pb.GetClusterNodeAttributesRequest{})

	reserved := &pb.ApplicationSubmissionContext{}
	reserved.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 15, protowire.BytesType), nil))
	_, err = hadooptest.Call(c, ipc.SubmitApplication, &pb.SubmitApplicationRequest{ApplicationSubmissionContext: reserved})
	must(t, throws(err, ipc.Failure))
	must(t, contains(err.Error(), "no reservations"))
	_, r := dev.submitByREST("true", `, "service-data": {"entry": [{"key": "spark_shuffle", "value": ""}]}`)
	must(t, cmp.Or(equal(r.Status, http.StatusBadRequest), contains(r.Body, "auxService:spark_shuffle does not exist")))
}

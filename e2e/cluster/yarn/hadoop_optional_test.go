package yarn

import (
	"cmp"
	"net/http"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func TestHadoopsOptionalFeaturesAreOff(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithHadoop)
	c := hadooptest.Dial(t, managerAddr(dev))
	Must(t, c.Claim("ada"))
	_, err := hadooptest.Call(c, ipc.GetResourceProfiles, &pb.GetAllResourceProfilesRequest{})
	Must(t, throws(err, ipc.FeatureNotEnabled))
	_, err = hadooptest.Call(c, ipc.GetNewReservation, &pb.GetNewReservationRequest{})
	Must(t, throws(err, ipc.Failure))
	Must(t, Contains(err.Error(), "Reservation is not enabled"))
	callHadoop(t, c, ipc.GetNodeToLabels, &pb.GetNodesToLabelsRequest{})
	callHadoop(t, c, ipc.GetClusterNodeAttributes, &pb.GetClusterNodeAttributesRequest{})

	reserved := &pb.ApplicationSubmissionContext{}
	reserved.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 15, protowire.BytesType), nil))
	_, err = hadooptest.Call(c, ipc.SubmitApplication, &pb.SubmitApplicationRequest{ApplicationSubmissionContext: reserved})
	Must(t, throws(err, ipc.Failure))
	Must(t, Contains(err.Error(), "no reservations"))
	_, r := dev.SubmitByREST("true", `, "service-data": {"entry": [{"key": "spark_shuffle", "value": ""}]}`)
	Must(t, cmp.Or(Equal(r.Status, http.StatusBadRequest), Contains(r.Body, "auxService:spark_shuffle does not exist")))
}

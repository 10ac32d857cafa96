package yarn

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func callHadoop[Q, R proto.Message](t *testing.T, c *hadooptest.Client, method ipc.Method[Q, R], request Q) R {
	t.Helper()
	reply, err := hadooptest.Call(c, method, request)
	Must(t, err)
	return reply
}

func logInToHadoop(t *testing.T, address string, with *pb.Token) *hadooptest.Client {
	t.Helper()
	c := hadooptest.Dial(t, address)
	Must(t, c.LogIn(with))
	return c
}

func throws(err error, class ipc.Class) error {
	if ipc.ClassOf(err) != class {
		return fmt.Errorf("got %s (%w), want %s", ipc.ClassOf(err), err, class)
	}
	return nil
}

func withWrongPassword(t *pb.Token) *pb.Token {
	t = proto.CloneOf(t)
	t.Password = bytes.Repeat([]byte{1}, len(t.Password))
	return t
}

func TestHadoopTokenOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithHadoop, WithoutWork)
	leader := LeaderOf(t, servers...)
	others := Except(servers, leader)
	Must(t, Contains(ReadText(filepath.Join(leader.HadoopConfig(), "yarn-site.xml")), managerAddr(leader)))
	asAda := func(a *Agent) *hadooptest.Client {
		c := hadooptest.Dial(t, managerAddr(a))
		Must(t, c.Claim("ada"))
		return c
	}
	_, err := hadooptest.Call(asAda(others[0]), ipc.GetClusterMetrics, &pb.GetClusterMetricsRequest{})
	Must(t, throws(err, ipc.Standby))
	var issued *pb.GetDelegationTokenResponse
	Eventually(t, "a token", func() error {
		issued, err = hadooptest.Call(asAda(LeaderOf(t, servers...)), ipc.GetDelegationToken, &pb.GetDelegationTokenRequest{Renewer: new("ada")})
		return err
	})
	Eventually(t, "three voters", func() error {
		return Equal(bytes.Count([]byte(leader.Get("/v1/operator/raft/configuration").Body), []byte(`"Voter":true`)), 3)
	})

	leader.Kill()
	Eventually(t, "a new leader to take the token", func() error {
		leader = LeaderOf(t, others...)
		return hadooptest.Dial(t, managerAddr(leader)).LogIn(issued.Token)
	})
	ada := asAda(leader)
	_, renewErr := hadooptest.Call(ada, ipc.RenewDelegationToken, &pb.RenewDelegationTokenRequest{Token: issued.Token})
	_, cancelErr := hadooptest.Call(ada, ipc.CancelDelegationToken, &pb.CancelDelegationTokenRequest{Token: issued.Token})
	Must(t, cmp.Or(renewErr, cancelErr))
	_, err = hadooptest.Call(logInToHadoop(t, managerAddr(leader), issued.Token), ipc.GetApplications, &pb.GetApplicationsRequest{})
	Must(t, throws(err, ipc.AccessDenied))
}

func managerAddr(a *Agent) string {
	return net.JoinHostPort(a.Address, strconv.Itoa(hadoop.ManagerPort))
}

func TestHadoopGoesOnAfterBadFrames(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithHadoop)
	for _, frame := range [][]byte{
		binary.BigEndian.AppendUint32(nil, ipc.MaxFrame+1),
		slices.Concat(binary.BigEndian.AppendUint32(nil, 2), []byte{0xff, 0xff}),
	} {
		c := hadooptest.Dial(t, managerAddr(dev))
		Must(t, c.Claim("ada"))
		_, err := c.Write(frame)
		Must(t, err)
		_, err = c.Receive(&pb.GetClusterMetricsResponse{})
		Must(t, throws(err, ipc.Malformed))
	}
	c := hadooptest.Dial(t, managerAddr(dev))
	Must(t, c.Claim("ada"))
	Must(t, Equal(callHadoop(t, c, ipc.GetClusterMetrics, &pb.GetClusterMetricsRequest{}).ClusterMetrics.GetNumNodeManagers(), 1))
}

// Nothing tells when a download by HTTP changes, so no application may get another's copy.
func TestHadoopFetchesAnArchiveForEachApplication(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithHadoop)
	versions := make(chan string, 2)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		if file, err := archive.Create("version"); err == nil {
			select {
			case version := <-versions:
				fmt.Fprintln(file, version)
			case <-r.Context().Done():
			}
		}
	}))
	t.Cleanup(source.Close)
	for _, version := range []string{"the first", "the second"} {
		versions <- version
		id, _ := dev.SubmitByREST("cat lib/version",
			fmt.Sprintf(`, "local-resources": {"entry": [{"key": "lib", "value": {"resource": "%s/lib.zip", "type": "ARCHIVE"}}]}`, source.URL))
		dev.AwaitLogs(id, version)
	}
}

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

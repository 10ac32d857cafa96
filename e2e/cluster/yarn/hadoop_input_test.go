package yarn

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	. "github.com/muster-cluster/muster/e2e/harness"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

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

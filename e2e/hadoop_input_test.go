package e2e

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
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func TestHadoopGoesOnAfterBadFrames(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withHadoop)
	for _, frame := range [][]byte{
		binary.BigEndian.AppendUint32(nil, ipc.MaxFrame+1),
		slices.Concat(binary.BigEndian.AppendUint32(nil, 2), []byte{0xff, 0xff}),
	} {
		c := hadooptest.Dial(t, dev.managerAddr())
		must(t, c.Claim("ada"))
		_, err := c.Write(frame)
		must(t, err)
		_, err = c.Receive(&pb.GetClusterMetricsResponse{})
		must(t, throws(err, ipc.Malformed))
	}
	c := hadooptest.Dial(t, dev.managerAddr())
	must(t, c.Claim("ada"))
	must(t, equal(callHadoop(t, c, ipc.GetClusterMetrics, &pb.GetClusterMetricsRequest{}).ClusterMetrics.GetNumNodeManagers(), 1))
}

// Nothing tells when a download by HTTP changes, so no application may get another's copy.
func TestHadoopFetchesAnArchiveForEachApplication(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withHadoop)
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
		id, _ := dev.submitByREST("cat lib/version",
			fmt.Sprintf(`, "local-resources": {"entry": [{"key": "lib", "value": {"resource": "%s/lib.zip", "type": "ARCHIVE"}}]}`, source.URL))
		dev.awaitLogs(id, version)
	}
}

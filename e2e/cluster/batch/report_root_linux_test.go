//go:build root

package batch

import (
	"cmp"
	"testing"

	"github.com/muster-cluster/muster/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTheReportHasTheUseOfWhatStillRuns(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "busy" { command = %s }`, IdleStandIn.HCL()))
	Eventually(t, "its use", func() error {
		r, err := dev.API().Report(t.Context(), api.ReportQuery{})
		if err := cmp.Or(err, Equal(len(r.Rows), 1)); err != nil {
			return err
		}
		row := r.Rows[0]
		return cmp.Or(Equal(row.Ended, 0), Equal(row.Used.Core > 0, true), Equal(row.Used.MemoryGiB > 0, true), Equal(row.Used.MemoryGiB < row.Reserved.MemoryGiB, true))
	})
}

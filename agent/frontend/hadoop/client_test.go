package hadoop

import (
	"testing"

	"github.com/muster-cluster/muster/structs/view"
)

func TestOnlySparkIsAcceptedUntilItsMasterAllocates(t *testing.T) {
	for _, tc := range []struct {
		kind     string
		progress float32
		waiting  int
		is, want view.Stage
	}{
		{"SPARK", 0, 0, view.StageRunning, view.StageAccepted},
		{"SPARK", 0.1, 0, view.StageRunning, view.StageRunning},
		{"SPARK", 0, 2, view.StageRunning, view.StageRunning},
		{"SPARK", 0, 0, view.StageFailed, view.StageFailed},
		{"YARN", 0, 0, view.StageRunning, view.StageRunning},
	} {
		r := view.ApplicationReport{Stage: tc.is, Containers: 1, Waiting: tc.waiting}
		r.Type, r.Progress = tc.kind, tc.progress
		if got := forSubmitter(r).Stage; got != tc.want {
			t.Errorf("%+v gives %v", tc, got)
		}
	}
}

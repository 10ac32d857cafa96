package runner

import (
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/structs"
)

func TestUseIsNeverNegative(t *testing.T) {
	before := cgroup.Sample{CPUTime: structs.Second}
	if used, err := usedBetween(before, cgroup.Sample{CPUTime: 2 * structs.Second}, 2*time.Second); err != nil || used.CPU != structs.Core/2 {
		t.Errorf("half a core reads as %s, %v", used, err)
	}
	if used, err := usedBetween(before, cgroup.Sample{}, time.Second); err == nil {
		t.Errorf("a group that is gone uses %s", used)
	}
}

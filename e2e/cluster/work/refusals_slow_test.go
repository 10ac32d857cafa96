//go:build slow

package work

import (
	"strings"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestBadCommandsSayWhatToDo(t *testing.T) {
	t.Parallel()
	dev := StartDev(t)
	dev.Muster("apply", WriteWorkload(t, `fleet "idle" { command = %s }`, IdleStandIn.HCL()))
	for line, hint := range map[string]string{
		"statsu": `"status"`, "status -jsno": "-json", "scale idle": "Usage", "scale idle many": `"many"`, "scale idle -1": "-1",
		"status idel": `"idle"`, "logs idel": `"idle"`, "scale idel 2": `"idle"`, "stop idel": `"idle"`, "delete idel": `"idle"`,
		"members -http-addr " + LoopbackAddress() + ":8500": "MUSTER_HTTP_ADDR",
	} {
		if err := Contains(dev.Refuses(strings.Fields(line)...), hint); err != nil {
			t.Errorf("muster %s: %v", line, err)
		}
	}
	Must(t, Contains(dev.Refuses("stop", ""), "argument is empty"))
	nowhere := LoopbackAddress() + ":8500"
	Must(t, Contains(dev.Command("MUSTER_HTTP_ADDR="+nowhere).Fails(t, "status"), "no agent answers at "+nowhere))
	dev.AwaitReady("idle", 1)
}

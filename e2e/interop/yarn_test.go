//go:build interop

package interop

import (
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestYarnCommandListsAndKills(t *testing.T) {
	dev := StartDev(t, WithHadoop)
	conf := dev.HadoopConfig()
	id, _ := dev.SubmitByREST("echo up; sleep 600", "")
	dev.AwaitLogs(id, "up\n")
	yarn := func(subject string, args ...string) string {
		output, err := hadooptest.Yarn(t, conf, subject, args...).CombinedOutput()
		if err != nil {
			t.Errorf("yarn %s %q: %v\n%s", subject, args, err, output)
		}
		return string(output)
	}
	Must(t, Contains(yarn("application", "-list"), id, "SHELL", "ada", "ACCEPTED"))
	Must(t, Contains(yarn("node", "-list"), dev.Address+":8041", "RUNNING"))
	Must(t, Contains(yarn("queue", "-list", "all"), "root.default"))
	Must(t, Contains(yarn("cluster", "--list-node-labels"), "Node Labels:"))
	yarn("cluster", "--list-node-attributes")
	Must(t, Contains(yarn("application", "-kill", id), "Killing application "+id))
	Must(t, Contains(dev.Get(YarnAPI+"/apps/"+id+"/state").Body, "KILLED"))
}

//go:build interop

package e2e

import (
	"testing"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
)

func TestYarnCommandListsAndKills(t *testing.T) {
	dev := startDev(t, withHadoop)
	conf := dev.hadoopConfig()
	id, _ := dev.submitByREST("echo up; sleep 600", "")
	dev.awaitLogs(id, "up\n")
	yarn := func(subject string, args ...string) string {
		output, err := hadooptest.Yarn(t, conf, subject, args...).CombinedOutput()
		if err != nil {
			t.Errorf("yarn %s %q: %v\n%s", subject, args, err, output)
		}
		return string(output)
	}
	must(t, contains(yarn("application", "-list"), id, "SHELL", "ada", "ACCEPTED"))
	must(t, contains(yarn("node", "-list"), dev.Address+":8041", "RUNNING"))
	must(t, contains(yarn("queue", "-list", "all"), "root.default"))
	must(t, contains(yarn("cluster", "--list-node-labels"), "Node Labels:"))
	yarn("cluster", "--list-node-attributes")
	must(t, contains(yarn("application", "-kill", id), "Killing application "+id))
	must(t, contains(dev.get(yarnAPI+"/apps/"+id+"/state").Body, "KILLED"))
}

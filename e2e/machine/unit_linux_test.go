//go:build root

package machine

import (
	"cmp"
	"testing"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestTheUnitRunsWorkWithinLimitsAcrossARestart(t *testing.T) {
	m := NewNetwork(t).Add("server-1", "10.0.0.1")
	Boot(m)
	Must(t, Equal(m.Run("stat -f -c %T /sys/fs/cgroup"), "cgroup2fs\n"))
	a := install(t, m, Keygen(t), MusterBinary, nodeFlags)
	awaitNode(t, a)
	Must(t, Equal(m.Run("systemctl is-enabled muster; systemctl is-active muster"), "enabled\nactive\n"))

	a.Muster("apply", WriteWorkload(t, "fleet \"program\" {\n%s}", asProgram("exec sleep 6000")))
	image := uploadImage(t, m)
	checkImages(t, a, "image", image)
	checkRootInImages(t, m, a, "image", image)

	before, err := a.LiveProcesses("program", "image")
	Must(t, cmp.Or(err, Equal(len(before), 2)))
	m.Run("systemctl restart muster")
	awaitNode(t, a)
	// The new agent is in a new scope, and the keeper still in the old.
	checkLimits(t, a, "program", asProgram)
	after, err := a.LiveProcesses("program", "image")
	Must(t, cmp.Or(err, Equal(after, before), Equal(m.Run("pgrep -c -x sleep"), "2\n")))

	// SysRq runs the machine's own OOM killer, without the minutes of thrashing that a real shortage takes here.
	victim := a.Background("apply", WriteWorkload(t, "job \"victim\" {\n%s}", asProgram("echo 1000 >/proc/self/oom_score_adj; exec tail -f /dev/null")))
	m.Run("until pgrep -x tail; do sleep 0.1; done; echo f >/proc/sysrq-trigger")
	Must(t, Contains(victim.Wait().String(), "its node ran out of memory: killed by the kernel below its own limit of 256 MiB"))
}

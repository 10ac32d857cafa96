//go:build soak

package node

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// namespacesHeldBy lists those that a process has open, or has a thread in.
func namespacesHeldBy(pid int) map[string]bool {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the patterns are sound
	entered, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/ns/net", pid))
	held := map[string]bool{}
	for _, link := range append(open, entered...) {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, "net:") || strings.HasPrefix(target, "user:") || strings.HasPrefix(target, "mnt:") {
			held[target] = true
		}
	}
	return held
}

func TestAThousandPrivateImagesLeaveNothing(t *testing.T) {
	host := NewLAN(t).AddHost("10.7.0.1")
	archive := ArchiveOf(t, ShellImage(t))
	a := NewAgent(t, func(a *Agent) { a.Address, a.ClientAddress = host.Address, "127.0.0.1" },
		WithPrefix(host.Prefix()...), WithFlags("-server", "-bootstrap-expect=1", "-insecure", "-work", "-allow-path", archive)).Start()
	Eventually(t, "a leader", func() error { return Equal(a.Try("status").Code, 0) })
	traces := func() string {
		return Invocation{Prefix: host.Prefix(), Binary: "sh"}.OK(t, "-ec", `ip -br link; ip route; ip netns list-id; nft list ruleset
			conntrack -L -p udp --dport 7777 2>/dev/null; cat /proc/sys/net/ipv4/conf/*/forwarding; grep -e muster-sandbox -e "$0" /proc/self/mountinfo || :`, a.DataDir)
	}
	before, patient := traces(), a.Command()
	patient.Timeout = 20 * time.Minute
	patient.OK(t, "apply", WriteWorkload(t, `job "many" {
		image       = "file://%s"
		command     = ["cat /sys/class/net/eth0/address"]
		count       = 1000
		parallelism = 8
		port "tcp" { to = 80 }
		port "udp" {
			to       = 7777
			protocol = "udp"
		}
	}`, archive))

	Must(t, Equal(strings.Count(a.Muster("logs", "many"), "\n") >= 1000, true))
	Eventually(t, "a clean node", func() error { return Equal(traces(), before) })
	own := namespacesHeldBy(a.PID)
	Must(t, cmp.Or(Equal(len(own), 1), Equal(namespacesHeldBy(keepertest.PID(a.DataDir+"/work")), own)))
	groups, _ := filepath.Glob("/sys/fs/cgroup/*/*/*/many-*")
	Must(t, Equal(groups, nil))
}

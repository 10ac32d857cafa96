//go:build root

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

func onDiskOf400MiB(a *agent) {
	image := writeFile(a.t, "ext4.img", "")
	must(a.t, os.Truncate(image, 400<<20))
	invocation{Binary: "mkfs.ext4"}.ok(a.t, "-q", "-m0", image)
	a.DataDir = filepath.Join(mountFor(a.t, "-o", "loop", image), "data")
}

func TestAFleetThatFillsTheDisksCostsNoQuorum(t *testing.T) {
	servers := startServers(t, 3, onDiskOf400MiB)
	via := servers[0]
	via.muster("apply", writeWorkload(t, "fleet \"modest\" {\nevery_node = true\ncommand = %s\n}", idleStandIn.hcl()))
	modest := via.awaitReady("modest", 3)
	via.muster("apply", "-detach", writeWorkload(t, `fleet "hog" {
		every_node = true
		grace      = "1h"
		command    = ["sh", "-c", "trap '' TERM; while :; do cat /dev/zero >> big; sleep 0.01; done"]
	}`))
	value, writes := strings.Repeat("x", 256<<10), 0
	eventually(t, "the hog to be ended", func() error {
		writes++
		must(t, via.put("/v1/kv/k", value).Err)
		return contains(via.try("why", "hog").Stdout, "out of disk", "its files took the most")
	})
	hogs, err := via.containers("hog")
	must(t, err)
	for _, hog := range hogs[:3] {
		via.awaitContainer(hog.ID, "ended", isEnded)
		for _, server := range servers {
			eventually(t, "its home to go", func() error {
				_, err := os.Stat(filepath.Join(server.DataDir, "work/containers", hog.ID, "home"))
				return equal(os.IsNotExist(err), true)
			})
		}
	}
	via.muster("stop", "-force", "hog")
	for i, c := range via.awaitReady("modest", 3) {
		must(t, equal(c.ID, modest[i].ID))
	}
	for _, server := range servers {
		must(t, equal(strings.Contains(server.log(), "stays out of Raft"), false))
	}
	t.Logf("%d writes of 256 KiB passed meanwhile", writes)
}

// Nothing frees this disk, so the log must make do with the room that it has.
func TestAServerGoesOnWhenItsDiskIsFilled(t *testing.T) {
	t.Parallel()
	server := startServers(t, 1, withoutWork, onDiskOf400MiB)[0]
	fillUp(t, server.DataDir)
	for i := range 1500 {
		must(t, server.put(fmt.Sprint("/v1/kv/k", i%8), strings.Repeat("x", 64<<10)).Err)
	}
}

func TestDiskIsReservedAndLimited(t *testing.T) {
	t.Parallel()
	a := startServers(t, 1, onDiskOf400MiB)[0]
	a.muster("apply", witnessFleet(t, "arena", 1, `disk = "2MiB"`))
	claim := a.claim("arena", api.ClaimRequest{})
	must(t, os.WriteFile(filepath.Join(a.DataDir, "work/containers", claim.ID, "home/replay"), make([]byte, 3<<20), 0o644))
	a.awaitContainer(claim.ID, "marked", isDraining)

	failure := a.failureOf("greedy", "disk = \"4MiB\"\ncommand = [\"sh\", \"-c\", \"head -c 6000000 /dev/zero > big; exec sleep 600\"]")
	must(t, contains(failure, "out of disk", "over its limit of 4 MiB"))
	a.witnessOf(claim.ID, claim.Ports).undisturbed("Allocated", "it passed its limit")

	a.muster("apply", "-detach", writeWorkload(t, "fleet \"roomy\" {\ncount = 2\ndisk = \"40MiB\"\ncommand = %s\n}", idleStandIn.hcl()))
	eventually(t, "a reason", func() error {
		why := a.try("why", "roomy").Stdout
		return contains(why, "1 of 2 waiting", "40 MiB of disk", "1 node with too little disk")
	})
}

func TestANodeWithoutALeaderStillEndsAHog(t *testing.T) {
	t.Parallel()
	servers := startServers(t, 1, withoutWork)
	node := startClient(t, servers, onDiskOf400MiB)
	node.muster("apply", writeWorkload(t, `fleet "hog" { command = %s }`, idleStandIn.hcl()))
	hog := node.awaitReady("hog", 1)[0]
	servers[0].kill()
	home := filepath.Join(node.DataDir, "work/containers", hog.ID, "home")
	fillUp(t, home)
	eventually(t, "it to end, and its home to go", func() error {
		_, err := os.Stat(home)
		return equal([]bool{processRuns(hog.Process.PID), os.IsNotExist(err)}, []bool{false, true})
	})
	servers[0].start()
	eventually(t, "the reason", func() error { return contains(node.try("why", "hog").Stdout, "out of disk") })
}

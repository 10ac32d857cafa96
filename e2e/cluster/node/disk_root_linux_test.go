//go:build root

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func onDiskOf400MiB(a *Agent) {
	image := WriteFile(a.T, "ext4.img", "")
	Must(a.T, os.Truncate(image, 400<<20))
	Invocation{Binary: "mkfs.ext4"}.OK(a.T, "-q", "-m0", image)
	a.DataDir = filepath.Join(MountFor(a.T, "-o", "loop", image), "data")
}

func TestAFleetThatFillsTheDisksCostsNoQuorum(t *testing.T) {
	servers := StartServers(t, 3, onDiskOf400MiB)
	via := servers[0]
	via.Muster("apply", WriteWorkload(t, "fleet \"modest\" {\nevery_node = true\ncommand = %s\n}", IdleStandIn.HCL()))
	modest := via.AwaitReady("modest", 3)
	via.Muster("apply", "-detach", WriteWorkload(t, `fleet "hog" {
		every_node = true
		grace      = "1h"
		command    = ["sh", "-c", "trap '' TERM; while :; do cat /dev/zero >> big; sleep 0.01; done"]
	}`))
	value, writes := strings.Repeat("x", 256<<10), 0
	Eventually(t, "the hog to be ended", func() error {
		writes++
		Must(t, via.Put("/v1/kv/k", value).Err)
		return Contains(via.Try("why", "hog").Stdout, "out of disk", "its files took the most")
	})
	hogs, err := via.Containers("hog")
	Must(t, err)
	for _, hog := range hogs[:3] {
		via.AwaitContainer(hog.ID, "ended", IsEnded)
		for _, server := range servers {
			Eventually(t, "its home to go", func() error {
				_, err := os.Stat(filepath.Join(server.DataDir, "work/containers", hog.ID, "home"))
				return Equal(os.IsNotExist(err), true)
			})
		}
	}
	via.Muster("stop", "-force", "hog")
	for i, c := range via.AwaitReady("modest", 3) {
		Must(t, Equal(c.ID, modest[i].ID))
	}
	for _, server := range servers {
		Must(t, Equal(strings.Contains(server.Log(), "stays out of Raft"), false))
	}
	t.Logf("%d writes of 256 KiB passed meanwhile", writes)
}

// Nothing frees this disk, so the log must make do with the room that it has.
func TestAServerGoesOnWhenItsDiskIsFilled(t *testing.T) {
	t.Parallel()
	server := StartServers(t, 1, WithoutWork, onDiskOf400MiB)[0]
	FillUp(t, server.DataDir)
	for i := range 1500 {
		Must(t, server.Put(fmt.Sprint("/v1/kv/k", i%8), strings.Repeat("x", 64<<10)).Err)
	}
}

func TestDiskIsReservedAndLimited(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, onDiskOf400MiB)[0]
	a.Muster("apply", WitnessFleet(t, "arena", 1, `disk = "2MiB"`))
	claim := a.Claim("arena", api.ClaimRequest{})
	Must(t, os.WriteFile(filepath.Join(a.DataDir, "work/containers", claim.ID, "home/replay"), make([]byte, 3<<20), 0o644))
	a.AwaitContainer(claim.ID, "marked", IsDraining)

	failure := failureOf(a, "greedy", "disk = \"4MiB\"\ncommand = [\"sh\", \"-c\", \"head -c 6000000 /dev/zero > big; exec sleep 600\"]")
	Must(t, Contains(failure, "out of disk", "over its limit of 4 MiB"))
	a.WitnessOf(claim.ID, claim.Ports).Undisturbed("Allocated", "it passed its limit")

	a.Muster("apply", "-detach", WriteWorkload(t, "fleet \"roomy\" {\ncount = 2\ndisk = \"40MiB\"\ncommand = %s\n}", IdleStandIn.HCL()))
	Eventually(t, "a reason", func() error {
		why := a.Try("why", "roomy").Stdout
		return Contains(why, "1 of 2 waiting", "40 MiB of disk", "1 node with too little disk")
	})
}

func TestTheRoomThatANodeOffersFollowsItsDisk(t *testing.T) {
	t.Parallel()
	a := NewServers(t, 1, onDiskOf400MiB, WithFlags("-min-free-disk", "16MiB"))[0]
	ballast := filepath.Join(filepath.Dir(a.DataDir), "ballast")
	Invocation{Binary: "fallocate"}.OK(t, "-l", "150MiB", ballast)
	LeaderOf(t, a.Start())
	a.Muster("apply", "-detach", WriteWorkload(t, "fleet \"roomy\" {\ndisk = \"200MiB\"\ncommand = %s\n}", IdleStandIn.HCL()))
	Eventually(t, "a reason", func() error { return Contains(a.Try("why", "roomy").Stdout, "too little disk") })
	Must(t, os.Remove(ballast))
	a.AwaitReady("roomy", 1)
}

func TestANodeWithoutALeaderStillEndsAHog(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	node := StartClient(t, servers, onDiskOf400MiB)
	node.Muster("apply", WriteWorkload(t, `fleet "hog" { command = %s }`, IdleStandIn.HCL()))
	hog := node.AwaitReady("hog", 1)[0]
	servers[0].Kill()
	home := filepath.Join(node.DataDir, "work/containers", hog.ID, "home")
	FillUp(t, home)
	Eventually(t, "it to end, and its home to go", func() error {
		_, err := os.Stat(home)
		return Equal([]bool{ProcessRuns(hog.Process.PID), os.IsNotExist(err)}, []bool{false, true})
	})
	servers[0].Start()
	Eventually(t, "the reason", func() error { return Contains(node.Try("why", "hog").Stdout, "out of disk") })
}

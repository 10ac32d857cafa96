//go:build root

package node

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// talkerStandIn is a game with 60 KB of annotations, which then sets a label as often as its argument says.
var talkerStandIn = DeclareStandIn("talker", func(args []string) error {
	set := func(kind, key, value string) error {
		return CallSDK("AGONES", http.MethodPut, "/metadata/"+kind, fmt.Sprintf(`{"key": %q, "value": %q}`, key, value)).Err
	}
	err := cmp.Or(set("annotation", "board", strings.Repeat("x", 60<<10)), CallSDK("AGONES", http.MethodPost, "/ready", "{}").Err)
	times, _ := strconv.Atoi(args[0])
	for i := 1; i <= times && err == nil; i++ {
		err = set("label", "turn", strconv.Itoa(i))
	}
	fmt.Fprintln(os.Stderr, "done", err)
	return StandIns[string(IdleStandIn)](nil)
})

func talkerFleet(t *testing.T, count, labels int) string {
	return WriteWorkload(t, `fleet "arena" {
		count   = %d
		sdk     = "agones"
		cpu     = 0.01
		memory  = "64MiB"
		command = %s
		health { disabled = true }
	}`, count, talkerStandIn.HCL(strconv.Itoa(labels)))
}

func TestANodeWithMuchToReportStillGetsItsOrders(t *testing.T) {
	servers := StartServers(t, 3, WithoutWork)
	node := StartClient(t, servers)
	node.Muster("apply", talkerFleet(t, 80, 0))
	before, err := node.LiveProcesses("arena")
	Must(t, err)
	for _, upset := range []func(){node.Restart, func() { node.Muster("operator", "raft", "transfer-leader") }} {
		upset()
		Must(t, Equal(node.Muster("run", "--", "echo", "ordered"), "ordered\n"))
		after, err := node.LiveProcesses("arena")
		Must(t, cmp.Or(err, Equal(after, before), node.Get("/v1/agent/ready").Err))
	}
	Must(t, Equal(len(node.Claim("arena", api.ClaimRequest{}).Annotations["agones.dev/sdk-board"]), 60<<10))
}

func TestAChattyGameWritesLittleToTheLog(t *testing.T) {
	const labels = 5000
	server := StartServers(t, 1)[0]
	server.Muster("apply", talkerFleet(t, 1, labels))
	Eventually(t, "the last label", func() error {
		return Contains(server.Get("/v1/health/service/arena").Body, fmt.Sprintf(`"label_sdk_turn":"%d"`, labels))
	})
	log, err := os.Stat(server.DataDir + "/raft/raft.db")
	Must(t, err)
	if t.Logf("the log has %d KiB", log.Size()>>10); log.Size() > 4<<20 {
		t.Errorf("%d labels have made a log of %d MiB", labels, log.Size()>>20)
	}
	Must(t, Equal(len(server.Claim("arena", api.ClaimRequest{}).Annotations["agones.dev/sdk-board"]), 60<<10))
}

func TestALargeTemplateIsSentOnce(t *testing.T) {
	servers := StartServers(t, 1, WithoutWork)
	node := StartClient(t, servers, WithFlags("-cpu=16"))
	node.Muster("apply", WriteWorkload(t, `fleet "wide" {
		count   = 270
		cpu     = 0.01
		memory  = "16MiB"
		command = ["sleep", "600"]
		file "large" { content = %q }
	}`, strings.Repeat("x", 1_000_000)))
	if peak := servers[0].PeakMiB(); peak > 150 {
		t.Errorf("the leader's memory peaked at %d MiB", peak)
	}
	t.Logf("the leader's memory peaked at %d MiB, and the node's at %d", servers[0].PeakMiB(), node.PeakMiB())
}

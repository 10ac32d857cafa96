//go:build root

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// talkerStandIn is a game with 60 KB of annotations, which then sets a label as often as its argument says.
var talkerStandIn = declareStandIn("talker", func(args []string) error {
	set := func(kind, key, value string) error {
		return callSDK("AGONES", http.MethodPut, "/metadata/"+kind, fmt.Sprintf(`{"key": %q, "value": %q}`, key, value)).Err
	}
	err := cmp.Or(set("annotation", "board", strings.Repeat("x", 60<<10)), callSDK("AGONES", http.MethodPost, "/ready", "{}").Err)
	times, _ := strconv.Atoi(args[0])
	for i := 1; i <= times && err == nil; i++ {
		err = set("label", "turn", strconv.Itoa(i))
	}
	fmt.Fprintln(os.Stderr, "done", err)
	return standIns[string(idleStandIn)](nil)
})

func talkerFleet(t *testing.T, count, labels int) string {
	return writeWorkload(t, `fleet "arena" {
		count   = %d
		sdk     = "agones"
		cpu     = 0.01
		memory  = "64MiB"
		command = %s
		health { disabled = true }
	}`, count, talkerStandIn.hcl(strconv.Itoa(labels)))
}

func TestANodeWithMuchToReportStillGetsItsOrders(t *testing.T) {
	servers := startServers(t, 3, withoutWork)
	node := startClient(t, servers)
	node.muster("apply", talkerFleet(t, 80, 0))
	before, err := node.liveProcesses("arena")
	must(t, err)
	for _, upset := range []func(){node.restart, func() { node.muster("operator", "raft", "transfer-leader") }} {
		upset()
		must(t, equal(node.muster("run", "--", "echo", "ordered"), "ordered\n"))
		after, err := node.liveProcesses("arena")
		must(t, cmp.Or(err, equal(after, before), node.get("/v1/agent/ready").Err))
	}
	must(t, equal(len(node.claim("arena", api.ClaimRequest{}).Annotations["agones.dev/sdk-board"]), 60<<10))
}

func TestAChattyGameWritesLittleToTheLog(t *testing.T) {
	const labels = 5000
	server := startServers(t, 1)[0]
	server.muster("apply", talkerFleet(t, 1, labels))
	eventually(t, "the last label", func() error {
		return contains(server.get("/v1/health/service/arena").Body, fmt.Sprintf(`"label_sdk_turn":"%d"`, labels))
	})
	log, err := os.Stat(server.DataDir + "/raft/raft.db")
	must(t, err)
	if t.Logf("the log has %d KiB", log.Size()>>10); log.Size() > 4<<20 {
		t.Errorf("%d labels have made a log of %d MiB", labels, log.Size()>>20)
	}
	must(t, equal(len(server.claim("arena", api.ClaimRequest{}).Annotations["agones.dev/sdk-board"]), 60<<10))
}

func TestALargeTemplateIsSentOnce(t *testing.T) {
	servers := startServers(t, 1, withoutWork)
	node := startClient(t, servers, withFlags("-cpu=16"))
	node.muster("apply", writeWorkload(t, `fleet "wide" {
		count   = 270
		cpu     = 0.01
		memory  = "16MiB"
		command = ["sleep", "600"]
		file "large" { content = %q }
	}`, strings.Repeat("x", 1_000_000)))
	if peak := servers[0].peakMiB(); peak > 150 {
		t.Errorf("the leader's memory peaked at %d MiB", peak)
	}
	t.Logf("the leader's memory peaked at %d MiB, and the node's at %d", servers[0].peakMiB(), node.peakMiB())
}

//go:build slow

package scaling

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/muster-cluster/muster/e2e/harness"
)

// countingStandIn writes numbered lines, each in two parts.
var countingStandIn = DeclareStandIn("counting", func([]string) error {
	for n := 0; ; n++ {
		fmt.Print("line ")
		time.Sleep(10 * time.Millisecond)
		fmt.Println(n)
	}
})

type shipped struct {
	Node, Application, Container, Task, Stream, Line string
	Labels                                           map[string]string
	Time                                             time.Time
}

// recordsIn passes over a last line that is still being written.
func recordsIn(t *testing.T, output string) (records []shipped) {
	for line := range strings.Lines(output[:strings.LastIndex(output, "\n")+1]) {
		var r shipped
		Must(t, json.Unmarshal([]byte(line), &r))
		records = append(records, r)
	}
	return records
}

func TestANodesLogsAreShippedWholeAcrossRestartsOfTheShipper(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	StartClient(t, []*Agent{a}).AwaitWorker()
	a.Muster("apply", WriteWorkload(t, `fleet "web" {
  every_node = true
  command    = %s
  labels     = { team = "shop" }
  init "warm" { command = %s }
}`, countingStandIn.HCL(), EchoStandIn.HCL("warm")))
	command := []string{"logs", "-json", "-f", "-node", a.Name, "-cursor", filepath.Join(Sandbox(t), "cursor")}
	var all []shipped
	for run := range 3 {
		shipper := a.Background(command...)
		if run == 1 {
			a.Muster("apply", WriteWorkload(t, "job \"late\" {\ncommand = %s\nconstraint \"node\" { in = [%q] }\n}", EchoStandIn.HCL("late"), a.Name))
			shipper.AwaitOutput("out [late]", "err [late]")
		}
		Eventually(t, "more lines", func() error { return Equal(strings.Count(shipper.Output(), "line ") >= 20, true) })
		Must(t, Equal(shipper.Terminate().Code, 0))
		all = append(all, recordsIn(t, shipper.Output())...)
	}
	next, others := 0, []string{}
	for _, r := range all {
		if Must(t, cmp.Or(Equal(r.Node, a.Name), Equal(r.Time.IsZero(), false))); r.Application != "web" || r.Task != "" {
			others = append(others, fmt.Sprint(r.Application, "/", r.Task, " ", r.Stream, " ", r.Line))
			continue
		}
		Must(t, cmp.Or(Equal(r.Line, fmt.Sprint("line ", next)), Equal(r.Labels["team"], "shop")))
		next++
	}
	slices.Sort(others)
	Must(t, Equal(others, []string{"late/ stderr err [late]", "late/ stdout out [late]", "web/warm stderr err [warm]", "web/warm stdout out [warm]"}))
	Must(t, Equal(len(recordsIn(t, a.Muster("logs", "-json", "late"))), 2))
	Must(t, Contains(a.Refuses("logs", "-json", "-node", "nowhere"), `no node "nowhere"`))
}

func TestAFleetOnEveryNodeShipsLogsWithItsOwnToken(t *testing.T) {
	t.Parallel()
	server, client := StartKeyed(t)
	server.Muster("acl", "policy", "create", "-name", "logs", "-rules", `node_prefix "" { policy = "read" }
queue_prefix "" {
  policy = "read"
  work   = "logs"
}`)
	shipper, _ := json.Marshal([]string{MusterBinary, "logs", "-json", "-f", "-node", "$(MUSTER_NODE)", "-cursor", "cursor"}) // strings cannot fail
	server.Muster("apply", WriteWorkload(t, `fleet "shipper" {
  every_node = true
  policies   = ["logs"]
  command    = %s
  memory     = "1GiB"
}
fleet "web" { command = %s }`, shipper, countingStandIn.HCL()))
	Eventually(t, "the shipper's output", func() error { return Contains(server.Muster("logs", "shipper"), `"Line":"line 150"`) })
	Must(t, Equal(strings.Contains(server.Muster("logs", "shipper"), `"Application":"shipper"`), false))

	// A node's own agent asks the leader who may read.
	route := "/v1/container/" + server.AwaitReady("web", 1)[0].ID + "/logs"
	viewer := Sending(server.NewToken("ada", `queue_prefix "" { policy = "read" }`).SecretID)
	Must(t, cmp.Or(client.Get(route).Err, Equal(client.Get(route, viewer).Status, http.StatusForbidden)))
	Must(t, Equal(regexp.MustCompile(`_count{method="Work.LocateLogs"} [1-9]`).MatchString(server.Get("/v1/agent/metrics?format=prometheus").Body), true))
}

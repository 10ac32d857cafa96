//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/structs"
)

func shipped(name string) string { return filepath.Join(ModuleRoot, "packaging", "monitoring", name) }

// prometheusAt is a running Prometheus, by its address.
type prometheusAt string

// startPrometheus scrapes the agents, and evaluates the shipped rules as they are.
func startPrometheus(t *testing.T, address string, agents ...*Agent) prometheusAt {
	targets, _ := json.Marshal(structs.Each(agents, (*Agent).HTTPAddr)) // strings cannot fail
	installed(t, "prometheus").Start(t, "--web.listen-address="+address, "--config.file="+WriteFile(t, "prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: muster
    metrics_path: /v1/agent/metrics
    params: {format: [prometheus], containers: ["true"]}
    static_configs: [{targets: %s}]
`, shipped("alerts.yml"), targets)))
	return prometheusAt(address)
}

// query returns the labels of each series of the result.
func (p prometheusAt) query(t *testing.T, expression string) ([]map[string]string, error) {
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	err := Fetch(t.Context(), http.MethodGet, "http://"+string(p)+"/api/v1/query?query="+url.QueryEscape(expression), "", nil).Decode(&answer)
	return structs.Each(answer.Data.Result, func(r struct{ Metric map[string]string }) map[string]string { return r.Metric }), err
}

func TestPromtoolPassesTheShippedRules(t *testing.T) {
	t.Parallel()
	Must(t, Contains(installed(t, "promtool").OK(t, "test", "rules", shipped("alerts_test.yml")), "SUCCESS"))
}

func TestPrometheusFiresTheShippedAlerts(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 3, WithoutWork)
	node := StartClient(t, servers)
	prometheus := startPrometheus(t, LoopbackAddress()+":9090", append(slices.Clip(servers), node)...)
	node.Muster("apply", WriteWorkload(t, `fleet "arena" {
  command = %s
  buffer {
    ready = 1
    max   = 1
  }
}
fleet "calm" {
  command = %[1]s
  buffer { ready = 1 }
}`, IdleStandIn.HCL()))
	Eventually(t, "a scrape", func() error {
		found, err := prometheus.query(t, "muster_application_buffered")
		return cmp.Or(err, Equal(len(found), 2))
	})

	lost := Except(servers, LeaderOf(t, servers...))[0]
	lost.Kill()
	node.Claim("arena", api.ClaimRequest{})
	node.Muster("apply", "-detach", WriteWorkload(t, `fleet "oven" { command = %s }`, FlakyStandIn.HCL("0")))
	Eventually(t, "the three alerts, and no other", func() error {
		alerts, err := prometheus.query(t, `ALERTS{alertstate="firing"}`)
		firing := structs.Each(alerts, func(a map[string]string) string { return a["alertname"] + " " + a["application"] + a["node"] })
		slices.Sort(firing)
		return cmp.Or(err, Equal(firing, []string{"MusterBufferEmpty arena", "MusterCrashLoop oven", "MusterServerLost " + lost.Name}))
	})

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	Must(t, cmp.Or(json.Unmarshal([]byte(ReadText(shipped("dashboard.json"))), &dashboard), Equal(len(dashboard.Panels) > 0, true)))
	variables := strings.NewReplacer("$application", ".+", "$queue", ".+", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if series, err := prometheus.query(t, variables.Replace(target.Expr)); len(series) == 0 {
				t.Errorf("panel %q has no data for %s: %v", panel.Title, target.Expr, err)
			}
		}
	}
}

func TestAFleetFollowsAQueryAndHoldsStillWithoutData(t *testing.T) {
	t.Parallel()
	address := LoopbackAddress() + ":9090"
	a := StartDev(t, WithFlags("-autoscale-url", "http://"+address))
	startPrometheus(t, address, a)
	a.Muster("apply", WriteWorkload(t, `fleet "backlog" {
  count   = 5
  command = %s
}
fleet "workers" {
  command = %[1]s
  autoscale {
    max          = 5
    prometheus   = "http://%s"
    query        = "muster_application_containers{application='backlog', state='wanted'}"
    target       = 2
    interval     = "1s"
    shrink_after = "2s"
  }
}`, IdleStandIn.HCL(), address))
	a.AwaitReady("workers", 3)
	a.Muster("scale", "backlog", "3")
	kept := a.AwaitReady("workers", 2)
	a.Muster("delete", "backlog")
	Eventually(t, "it to say why it holds still", func() error {
		return Contains(a.Muster("status", "workers"), "from 3 to 2", "the query gives 3, and the target is 2", "Scaling held", "gives no series")
	})
	Must(t, Equal(ProcessesOf(a.AwaitReady("workers", 2)), ProcessesOf(kept)))
}

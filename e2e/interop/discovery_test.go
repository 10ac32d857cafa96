//go:build interop

package interop

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

const discoveredFleet = `fleet "web" {
  count          = 2
  command        = %s
  tags           = %s
  shutdown_delay = "1s"
  port "http" {}
  check "up" {
    port = "http"
    http = "/"
  }
}`

func TestTraefikRoutesToAFleetByItsTags(t *testing.T) {
	t.Parallel()
	a := StartDev(t)
	proxies := []traefik{startTraefik(t, a, traefikWatching), startTraefik(t, a, "--providers.consulcatalog.refreshInterval=200ms")}
	a.Muster("apply", WriteWorkload(t, discoveredFleet, WebStandIn.HCL(), traefikTags))
	for _, count := range []int{2, 3, 1} {
		a.Muster("scale", "web", strconv.Itoa(count))
		for _, proxy := range proxies {
			proxy.awaitBackends(a.AwaitReady("web", count))
			Must(t, Equal(proxy.get("other").Status, http.StatusNotFound))
		}
	}
}

// gaugeStandIn serves one metric, with its container's ID as a label.
var gaugeStandIn = DeclareStandIn("gauge", func([]string) error {
	return ServeHTTPPort(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "alive{container=%q} 1\n", os.Getenv("MUSTER_CONTAINER_ID"))
	})
})

const prometheusConfig = `
global: {scrape_interval: 500ms}
scrape_configs:
  - job_name: fleet
    consul_sd_configs: [{server: %q, tags: [metrics], node_meta: {rack: "1"}, refresh_interval: 200ms}]
`

func TestPrometheusDiscoversAndScrapesAFleet(t *testing.T) {
	t.Parallel()
	a, address := StartDev(t, WithFlags("-node-meta", "rack:1")), LoopbackAddress()+":9090"
	a.Muster("apply", WriteWorkload(t, discoveredFleet, gaugeStandIn.HCL(), `["metrics"]`))
	installed(t, "prometheus").Start(t, "--web.listen-address="+address,
		"--config.file="+WriteFile(t, "prometheus.yml", fmt.Sprintf(prometheusConfig, a.HTTPAddr())))
	for _, count := range []int{2, 3} {
		a.Muster("scale", "web", strconv.Itoa(count))
		want := slices.Sorted(maps.Keys(ProcessesOf(a.AwaitReady("web", count))))
		Eventually(t, "Prometheus to scrape each container", func() error {
			var answer struct {
				Data struct {
					Result []struct{ Metric struct{ Container string } }
				}
			}
			err := Fetch(t.Context(), http.MethodGet, "http://"+address+"/api/v1/query?query=alive", "", nil).Decode(&answer)
			var got []string
			for _, series := range answer.Data.Result {
				got = append(got, series.Metric.Container)
			}
			return cmp.Or(err, Equal(slices.Sorted(slices.Values(got)), want))
		})
	}
}

func TestConsulsCLIManagesServicesAndMaintenance(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	cli := installed(t, "consul").WithEnv("CONSUL_HTTP_ADDR=" + a.HTTPAddr())
	file := WriteFile(t, "db.hcl", `service { name = "db" check { ttl = "1h" } connect { sidecar_service { check { ttl = "1h" } } } }`)
	cli.OK(t, "services", "register", file)
	cli.OK(t, "services", "register", "-name", "web", "-port", "80", "-tag", "a", "-meta", "k=v")
	Must(t, a.Lists("consul", "db", "db-sidecar-proxy", "web"))

	cli.OK(t, "maint", "-enable", "-reason", "new kernel")
	cli.OK(t, "maint", "-enable", "-service", "web", "-reason", "new disk")
	Must(t, Contains(cli.OK(t, "maint"), "Name:   "+a.Name, "new kernel", "ID:     web", "new disk"))
	a.AwaitPassing("web", 0)
	cli.OK(t, "maint", "-disable")
	cli.OK(t, "maint", "-disable", "-service", "web")
	a.AwaitPassing("web", 1)

	cli.OK(t, "services", "deregister", file)
	cli.OK(t, "services", "deregister", "-id", "web")
	Must(t, a.Lists("consul"))
}

func TestTraefikDropsNoRequestThroughARolloutADrainAndAnAgentsRestart(t *testing.T) {
	t.Parallel()
	servers := StartServers(t, 1, WithoutWork)
	staying, leaving := StartClient(t, servers), StartClient(t, servers)
	staying.AwaitWorker()
	leaving.AwaitWorker()
	apply := func(version string) []api.Container {
		staying.Muster("apply", WriteWorkload(t, `fleet "web" {
  count   = 3
  command = %s
  env     = { VERSION = %q }
  spread  = "node"
  tags    = %s
  port "http" {}
  check "up" { http = "/" }
}`, WebStandIn.HCL(), version, traefikTags))
		return staying.AwaitReady("web", 3)
	}
	proxy := startTraefik(t, staying, traefikWatching, "--providers.providersThrottleDuration=2s") // Traefik's default
	proxy.awaitBackends(apply("1"))
	awaitMore := proxy.steadyRequests()

	Must(t, Equal(RevisionsOf(apply("2")), []int{2, 2, 2}))
	Must(t, Contains(staying.Muster("drain", leaving.Name), "waiting for", ": empty"))
	before := staying.AwaitReady("web", 3)
	awaitMore(100)

	staying.Kill()
	awaitMore(100)
	staying.Start()
	awaitMore(1000)
	Must(t, Equal(ProcessesOf(staying.AwaitReady("web", 3)), ProcessesOf(before)))
}

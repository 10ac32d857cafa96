//go:build interop

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/muster-cluster/muster/api"
)

// installed returns how to run a program that must be on PATH.
func installed(t *testing.T, name string) invocation {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%s is not on PATH; .ci/install puts it in place", name)
	}
	return invocation{Binary: path, Env: []string{"CHECKPOINT_DISABLE=1"}}
}

// traefik is a real Traefik that takes its routes from an agent's catalog.
type traefik struct {
	*process
	address string
}

// traefikWatching has Traefik use blocking queries. Without it, it polls.
const traefikWatching = "--providers.consulcatalog.watch=true"

// startTraefik returns at once; awaitBackends waits for its routes.
func startTraefik(t *testing.T, a *agent, flags ...string) traefik {
	t.Helper()
	address := loopbackAddress() + ":8080"
	return traefik{address: address, process: installed(t, "traefik").start(t, append([]string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--entrypoints.web.address=" + address,
		"--providers.providersThrottleDuration=100ms", "--providers.consulcatalog.exposedByDefault=false",
		"--providers.consulcatalog.endpoint.address=" + a.httpAddr(),
	}, flags...)...)}
}

// traefikTags are the tags, as a workload file has them, that route a host to a fleet.
func traefikTags(host string) string {
	return fmt.Sprintf(`["traefik.enable=true", "traefik.http.routers.%s.rule=Host(%s)"]`, host, "`"+host+"`")
}

// get asks for a host's front page. Any goroutine may call it.
func (p traefik) get(host string) reply {
	return fetch(p.t.Context(), http.MethodGet, "http://"+p.address, "", http.Header{"Host": {host}})
}

// awaitBackends waits until requests for a host reach just those containers, which answer with their IDs.
func (p traefik) awaitBackends(host string, containers []api.Container) {
	p.t.Helper()
	want := map[string]bool{}
	for _, c := range containers {
		want[c.ID] = true
	}
	eventually(p.t, "Traefik's routes for "+host, func() error {
		got := map[string]bool{}
		for range 3 * (len(containers) + 1) {
			r := p.get(host)
			if got[r.Body] = true; r.Err != nil {
				return r.Err
			}
		}
		return equal(got, want)
	})
}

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
	a := startDev(t)
	proxies := []traefik{startTraefik(t, a, traefikWatching), startTraefik(t, a, "--providers.consulcatalog.refreshInterval=200ms")}
	a.muster("apply", writeWorkload(t, discoveredFleet, webStandIn.hcl(), traefikTags("shop")))
	for _, count := range []int{2, 3, 1} {
		a.muster("scale", "web", strconv.Itoa(count))
		for _, proxy := range proxies {
			proxy.awaitBackends("shop", a.awaitReady("web", count))
			must(t, equal(proxy.get("other").Status, http.StatusNotFound))
		}
	}
}

// gaugeStandIn serves one metric, with its container's ID as a label.
var gaugeStandIn = declareStandIn("gauge", func([]string) error {
	return serveHTTPPort(func(w http.ResponseWriter, _ *http.Request) {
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
	a, address := startDev(t, withFlags("-node-meta", "rack:1")), loopbackAddress()+":9090"
	a.muster("apply", writeWorkload(t, discoveredFleet, gaugeStandIn.hcl(), `["metrics"]`))
	installed(t, "prometheus").start(t, "--web.listen-address="+address,
		"--config.file="+writeFile(t, "prometheus.yml", fmt.Sprintf(prometheusConfig, a.httpAddr())))
	for _, count := range []int{2, 3} {
		a.muster("scale", "web", strconv.Itoa(count))
		want := slices.Sorted(maps.Keys(processesOf(a.awaitReady("web", count))))
		eventually(t, "Prometheus to scrape each container", func() error {
			var answer struct {
				Data struct {
					Result []struct{ Metric struct{ Container string } }
				}
			}
			err := fetch(t.Context(), http.MethodGet, "http://"+address+"/api/v1/query?query=alive", "", nil).decode(&answer)
			var got []string
			for _, series := range answer.Data.Result {
				got = append(got, series.Metric.Container)
			}
			return cmp.Or(err, equal(slices.Sorted(slices.Values(got)), want))
		})
	}
}

func TestConsulsCLIManagesServicesAndMaintenance(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	cli := installed(t, "consul").withEnv("CONSUL_HTTP_ADDR=" + a.httpAddr())
	file := writeFile(t, "db.hcl", `service { name = "db" check { ttl = "1h" } connect { sidecar_service { check { ttl = "1h" } } } }`)
	cli.ok(t, "services", "register", file)
	cli.ok(t, "services", "register", "-name", "web", "-port", "80", "-tag", "a", "-meta", "k=v")
	must(t, a.lists("consul", "db", "db-sidecar-proxy", "web"))

	cli.ok(t, "maint", "-enable", "-reason", "new kernel")
	cli.ok(t, "maint", "-enable", "-service", "web", "-reason", "new disk")
	must(t, contains(cli.ok(t, "maint"), "Name:   "+a.Name, "new kernel", "ID:     web", "new disk"))
	a.awaitPassing("web", 0)
	cli.ok(t, "maint", "-disable")
	cli.ok(t, "maint", "-disable", "-service", "web")
	a.awaitPassing("web", 1)

	cli.ok(t, "services", "deregister", file)
	cli.ok(t, "services", "deregister", "-id", "web")
	must(t, a.lists("consul"))
}

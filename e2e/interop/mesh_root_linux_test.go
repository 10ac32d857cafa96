//go:build root

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestConnectsOwnClientsTakePart(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1)[0]
	a.Muster("apply", WriteWorkload(t, `fleet "shop" {
		count   = 2
		command = %s
		tags    = %s
		port "http" {
			to    = 80
			allow = ["traefik", "legacy"]
		}
		check "up" { http = "/" }
	}`, WebStandIn.HCL(), traefikTags))
	shop := a.AwaitReady("shop", 2)
	front := startTraefik(t, a, traefikWatching, "--providers.consulcatalog.connectAware=true", "--providers.consulcatalog.connectByDefault=true")
	front.awaitBackends(shop)

	consul := installed(t, "consul").WithEnv("CONSUL_HTTP_ADDR=" + a.HTTPAddr())
	get := func(address string) Reply { return Fetch(t.Context(), http.MethodGet, "http://"+address, "", nil) }
	allowed, stranger, public := LoopbackAddress()+":9191", LoopbackAddress()+":9191", LoopbackAddress()+":9443"
	consul.Start(t, "connect", "proxy", "-service", "legacy", "-upstream", "shop:"+allowed, "-listen", public, "-service-addr", front.address, "-register")
	consul.Start(t, "connect", "proxy", "-service", "stranger", "-upstream", "shop:"+stranger)
	Eventually(t, "Consul's proxy to reach the fleet", func() error { return Contains(get(allowed).Body, "shop-") })
	Eventually(t, "the denial", func() error {
		Must(t, Equal(get(stranger).Body, ""))
		return Contains(a.Muster("why", "shop"), "stranger is denied by shop")
	})

	// Behind Consul's proxy is Traefik, and behind that the fleet.
	a.Muster("apply", WriteWorkload(t, "fleet \"app\" {\ncommand = %s\nupstream \"legacy\" {}\n}", IdleStandIn.HCL()))
	throughAll := func() error {
		return Contains(a.Try("exec", "app", "--", "curl", "-s", "-H", "Host: shop", "http://legacy:8080/").Stdout, "shop-")
	}
	Eventually(t, "the fleet to reach Consul's proxy", throughAll)

	awaitMore := front.steadyRequests()
	a.Muster("mesh", "rotate")
	for range 5 {
		awaitMore(20)
		Must(t, cmp.Or(throughAll(), Contains(get(allowed).Body, "shop-")))
	}
	a.Muster("intention", "create", "-deny", "app", "legacy")
	Must(t, Equal(throughAll() != nil, true))
}

func TestTheShopReachesItsDatabaseAcrossHostsAndNobodyElseDoes(t *testing.T) {
	t.Parallel()
	images, bin := shopImages(t)
	lan, keys := NewLAN(t), WithKeys(Keygen(t))
	var agents []*Agent
	for i, role := range [][]string{{"-server", "-bootstrap-expect=1"}, {"-retry-join=10.8.0.1"}} {
		host := lan.AddHost(fmt.Sprint("10.8.0.", i+1))
		on := func(a *Agent) { a.Address, a.ClientAddress = host.Address, "127.0.0.1" }
		flags := append(role, "-registry-mirror", "docker.io="+serveImages(t, host, images))
		agents = append(agents, NewAgent(t, on, WithPrefix(host.Prefix()...), WithFlags(flags...), keys).Start())
	}
	a := agents[0]
	Eventually(t, "both nodes", func() error { return Contains(a.Try("nodes").Stdout, agents[0].Name, agents[1].Name) })
	a.Muster("secret", "put", "staging/db", "secret")
	a.Muster("apply", filepath.Join(ModuleRoot, "examples/shop"))
	containersOf := func(name string) []api.Container {
		var status struct{ Containers []api.Container }
		Must(t, json.Unmarshal([]byte(a.Muster("status", "-json", name)), &status))
		return status.Containers
	}
	db, shop := containersOf("staging-db")[0], containersOf("staging-shop")
	far := shop[slices.IndexFunc(shop, func(c api.Container) bool { return c.Node != db.Node })]

	capture := lan.Capture()
	const query = "select 'in the ' || 'clear'"
	Must(t, Equal(a.Muster("exec", "-task", "refresh", far.ID, "--", "psql", "-h", "db", "-p", "5432", "-Atc", query), "in the clear\n"))
	Eventually(t, "the handshake on the link", func() error { return Equal(capture.Shows("muster-mesh/1"), true) })
	Must(t, Equal([]bool{capture.Shows(query), capture.Shows("in the clear"), capture.Shows("from products")}, []bool{false, false, false}))

	machine := agents[slices.IndexFunc(agents, func(a *Agent) bool { return a.Name == db.Node })]
	url := fmt.Sprintf("postgres://postgres:secret@%s/postgres", addressOf(db, "pg"))
	Must(t, Contains(Invocation{Prefix: machine.Exec.Prefix, Binary: bin + "/psql"}.Fails(t, "-c", query, url), "psql: error: connection to server"))
	refused := a.Try("apply", WriteWorkload(t, `job "nosy" {
		image   = "postgres:17"
		command = ["psql", "-c", "select 1", "postgres://postgres:secret@db:5432"]
		retries = 0
		upstream "db" { service = "staging-db" }
	}`))
	Must(t, cmp.Or(Equal(refused.Code, 1), Equal(strings.Contains(a.Muster("why", "nosy"), "nosy is denied by staging-db"), true)))
}

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// listedNode is a node's entry in the catalog.
type listedNode struct {
	Node     struct{ Meta map[string]string }
	Services map[string]struct{ Port, ModifyIndex int }
}

func (a *agent) listing() (listed listedNode, err error) {
	err = a.get("/v1/catalog/node/" + a.Name).decode(&listed)
	return listed, err
}

// lists is a check that the catalog has just these services on the agent's node.
func (a *agent) lists(ids ...string) error {
	listed, err := a.listing()
	return cmp.Or(err, equal(slices.Sorted(maps.Keys(listed.Services)), slices.Sorted(slices.Values(ids))))
}

func (a *agent) registerService(format string, args ...any) {
	a.t.Helper()
	must(a.t, a.put("/v1/agent/service/register", fmt.Sprintf(format, args...)).Err)
}

func TestAnAgentsEntriesResistTamperingAndSpareContainers(t *testing.T) {
	t.Parallel()
	a := startDev(t, withFlags("-node-meta", "rack:1"))
	a.muster("apply", writeWorkload(t, "fleet \"web\" {\ncommand = %s\nport \"http\" {}\n}", webStandIn.hcl()))
	container := a.awaitReady("web", 1)[0].ID
	a.registerService(`{"Name": "db", "Port": 5, "Check": {"TTL": "1h", "Status": "passing"}}`)
	before, err := a.listing()
	must(t, cmp.Or(err, a.lists("consul", "db", container)))

	for _, tampering := range [][2]string{
		{"deregister", `"ServiceID": "db"`},
		{"register", `"SkipNodeUpdate": true, "Service": {"Service": "db", "Port": 6}`},
		{"register", `"SkipNodeUpdate": true, "Check": {"CheckID": "service:db", "ServiceID": "db", "Status": "critical"}`},
		{"register", `"Address": "` + a.Address + `", "Service": {"Service": "stray"}, "Check": {"Name": "stray"}`},
		{"deregister", `"ServiceID": ""`},
	} {
		must(t, contains(a.put("/v1/catalog/"+tampering[0], fmt.Sprintf(`{"Node": %q, %s}`, a.Name, tampering[1])).Body, "has a live agent"))
		listed, err := a.listing()
		passing, _ := a.passing("db")
		must(t, cmp.Or(err, a.lists("consul", "db", container), equal(passing, []string{a.Address + ":5"}),
			equal(listed.Node.Meta, map[string]string{"rack": "1", "consul-network-segment": ""})))
	}
	a.registerService(`{"ID": %q, "Name": "usurper"}`, container)
	after, err := a.listing()
	must(t, cmp.Or(err, equal(after.Services[container], before.Services[container])))
}

func TestServicesOutliveRestartsAndNeedNoLeader(t *testing.T) {
	t.Parallel()
	servers := newServers(t, 1, withoutWork)
	file := writeFile(t, "db.hcl", `service { name = "db" }`)
	a := newAgent(t, joining(servers...), withoutWork, withFlags("-config-file", file)).start()
	a.registerService(`{"Name": "web", "Check": {"TTL": "1h"}}`)
	must(t, a.put("/v1/agent/check/pass/service:web", "").Err)
	a.restart()
	servers[0].start()
	a.awaitPassing("web", 1)
	must(t, a.lists("db", "web"))

	must(t, os.WriteFile(file, []byte("service {\nnime = \"cache\"\n}"), 0o644))
	must(t, contains(a.refuses("reload"), `db.hcl:2: "nime" is not a setting of service. Did you mean "name"?`))
	must(t, a.lists("db", "web"))
	must(t, os.WriteFile(file, []byte(`service { name = "cache" }`), 0o644))
	a.signal(syscall.SIGHUP)
	eventually(t, "the file to be read again", func() error { return a.lists("cache", "web") })

	// With a leader, the catalog has each change by the time that it is acknowledged.
	for i := range 10 {
		id := fmt.Sprint("s/", i)
		a.registerService(`{"Name": %q}`, id)
		must(t, a.lists("cache", "web", id))
		must(t, a.put("/v1/agent/service/deregister/"+id, "").Err)
		must(t, a.lists("cache", "web"))
	}
}

// echoCheckStandIn prints its argument and succeeds.
var echoCheckStandIn = declareStandIn("echo-check", func(args []string) error {
	_, err := fmt.Print(args[0])
	return err
})

func TestEachKindOfCheckRuns(t *testing.T) {
	t.Parallel()
	address := loopbackAddress()
	example := strings.ReplaceAll(readText(moduleRoot+"/examples/services/db.hcl"), "127.0.0.1:5432", address+":8500")
	script := fmt.Sprintf(`{"Name": "script", "Args": %s, "Interval": "1s"}`, echoCheckStandIn.hcl("fine"))
	a := startDev(t, withoutWork, withAddress(address), withFlags("-enable-local-script-checks",
		"-config-file", writeFile(t, "db.hcl", example), "-config-file", writeFile(t, "script.json", `{"check": `+script+`}`)))
	must(t, contains(a.put("/v1/agent/check/register", script).Body, "Scripts are disabled"))

	listener, err := net.Listen("tcp", address+":0")
	must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	a.registerService(`{"name": "web", "checks": [{"http": "http://%s", "interval": "1s", "failures_before_critical": 2},
		{"grpc": %q, "interval": "1s"}, {"udp": %q, "interval": "1s", "timeout": "100ms"}, {"alias_service": "db"}]}`,
		listener.Addr(), a.grpcAddr(), a.dnsAddr())
	a.awaitPassing("web", 1)
	must(t, contains(a.get("/v1/agent/checks").Body, `"Output":"fine"`))
	server.Close()
	a.awaitPassing("web", 0)
	a.awaitPassing("db", 1)
}

func TestServicesAndMaintCommands(t *testing.T) {
	t.Parallel()
	a := startDev(t, withoutWork)
	file := writeFile(t, "db.hcl", `service { name = "db" check { ttl = "1h" status = "passing" } }`)
	must(t, equal(a.muster("services", "register", file), "Registered service: db\n"))
	a.muster("services", "register", "-name", "web", "-id", "w/1", "-port", "80", "-tag", "a", "-meta", "k=v", "-tagged-address", "wan=example.com:81")
	must(t, contains(a.get("/v1/agent/service/w/1").Body, `"Tags":["a"],"Meta":{"k":"v"},"Port":80`, `"wan":{"Address":"example.com","Port":81}`))
	must(t, contains(a.muster("services", "list"), "db", "w/1"))
	must(t, contains(a.refuses("services", "register", "-name", "web", file), "either files or -name"))

	a.muster("maint", "-enable", "-service", "db", "-reason", "new disk")
	a.awaitPassing("db", 0)
	a.awaitPassing("web", 1)
	a.muster("maint", "-enable")
	a.awaitPassing("web", 0)
	must(t, contains(a.muster("maint"), "Name:   "+a.Name, "ID:     db", "Reason: new disk"))
	a.muster("maint", "-disable")
	a.muster("maint", "-disable", "-service", "db")
	must(t, equal(a.muster("maint"), ""))

	a.muster("services", "deregister", file)
	must(t, contains(a.refuses("services", "deregister", "-id", "web"), `Unknown service ID "web"`))
	a.muster("services", "deregister", "-id", "w/1")
	must(t, a.lists("consul"))
}

func TestAnAgentsServicesNeedRights(t *testing.T) {
	t.Parallel()
	_, a := startKeyed(t, withoutWork)
	web := sending(a.newToken("web", `service "web" { policy = "write" }`).SecretID)
	a.registerService(`{"Name": "db", "Check": {"ID": "up", "TTL": "1h"}}`)
	must(t, a.put("/v1/agent/service/register", `{"Name": "web", "Check": {"TTL": "1h"}}`, web).Err)
	must(t, a.put("/v1/agent/check/pass/service:web", "", web).Err)
	must(t, a.lists("db", "web"))

	for _, attempt := range [][2]string{
		{"service/register", `{"Name": "cache"}`},
		{"service/register", `{"Name": "web", "ID": "db"}`},
		{"service/register", `{"Name": "web", "Check": {"ID": "up", "TTL": "1h"}}`},
		{"service/register", `{"Name": "web", "Connect": {"SidecarService": {}}}`},
		{"service/register", `{"Name": "web", "Kind": "connect-proxy", "Port": 1, "Proxy": {"DestinationServiceName": "db"}}`},
		{"check/register", `{"Name": "node", "TTL": "1h"}`},
		{"check/register", `{"Name": "up", "ServiceID": "web", "TTL": "1h"}`},
		{"service/deregister/db"}, {"check/deregister/up"}, {"check/pass/up"},
		{"service/maintenance/db?enable=true"}, {"maintenance?enable=true"},
	} {
		if r := a.put("/v1/agent/"+attempt[0], attempt[1], web); r.Status != http.StatusForbidden {
			t.Errorf("%q: got %d %s", attempt, r.Status, r.Body)
		}
	}
	must(t, equal(a.put("/v1/agent/service/register", `{"Name": "web"}`, sending("")).Status, http.StatusForbidden))

	a.muster("acl", "policy", "create", "-name", "shy", "-rules", `service "db" { policy = "deny" }`)
	a.muster("acl", "token", "update", "anonymous", "-policy-name", "shy")
	for _, path := range []string{"services", "checks"} {
		if r := a.get("/v1/agent/"+path, sending("")); strings.Contains(r.Body, `"db"`) || !strings.Contains(r.Body, `"web"`) {
			t.Errorf("%s shows %s", path, r.Body)
		}
	}
	for _, path := range []string{"service/db", "health/service/id/db", "health/service/name/db"} {
		must(t, equal(a.get("/v1/agent/"+path, sending("")).Status, http.StatusForbidden))
	}
}

package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func registerService(a *Agent, format string, args ...any) {
	a.T.Helper()
	Must(a.T, a.Put("/v1/agent/service/register", fmt.Sprintf(format, args...)).Err)
}

func TestAnAgentsEntriesResistTamperingAndSpareContainers(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithFlags("-node-meta", "rack:1"))
	a.Muster("apply", WriteWorkload(t, "fleet \"web\" {\ncommand = %s\nport \"http\" {}\n}", WebStandIn.HCL()))
	container := a.AwaitReady("web", 1)[0].ID
	registerService(a, `{"Name": "db", "Port": 5, "Check": {"TTL": "1h", "Status": "passing"}}`)
	before, err := a.Listing()
	Must(t, cmp.Or(err, a.Lists("consul", "db", container)))

	for _, tampering := range [][2]string{
		{"deregister", `"ServiceID": "db"`},
		{"register", `"SkipNodeUpdate": true, "Service": {"Service": "db", "Port": 6}`},
		{"register", `"SkipNodeUpdate": true, "Check": {"CheckID": "service:db", "ServiceID": "db", "Status": "critical"}`},
		{"register", `"Address": "` + a.Address + `", "Service": {"Service": "stray"}, "Check": {"Name": "stray"}`},
		{"deregister", `"ServiceID": ""`},
	} {
		Must(t, Contains(a.Put("/v1/catalog/"+tampering[0], fmt.Sprintf(`{"Node": %q, %s}`, a.Name, tampering[1])).Body, "has a live agent"))
		listed, err := a.Listing()
		passing, _ := a.Passing("db")
		Must(t, cmp.Or(err, a.Lists("consul", "db", container), Equal(passing, []string{a.Address + ":5"}),
			Equal(listed.Node.Meta, map[string]string{"rack": "1", "consul-network-segment": ""})))
	}
	registerService(a, `{"ID": %q, "Name": "usurper"}`, container)
	after, err := a.Listing()
	Must(t, cmp.Or(err, Equal(after.Services[container], before.Services[container])))
}

func TestServicesOutliveRestartsAndNeedNoLeader(t *testing.T) {
	t.Parallel()
	servers := NewServers(t, 1, WithoutWork)
	file := WriteFile(t, "db.hcl", `service { name = "db" }`)
	a := NewAgent(t, Joining(servers...), WithoutWork, WithFlags("-config-file", file)).Start()
	registerService(a, `{"Name": "web", "Check": {"TTL": "1h"}}`)
	Must(t, a.Put("/v1/agent/check/pass/service:web", "").Err)
	a.Restart()
	servers[0].Start()
	a.AwaitPassing("web", 1)
	Must(t, a.Lists("db", "web"))

	Must(t, os.WriteFile(file, []byte("service {\nnime = \"cache\"\n}"), 0o644))
	Must(t, Contains(a.Refuses("reload"), `db.hcl:2: "nime" is not a setting of service. Did you mean "name"?`))
	Must(t, a.Lists("db", "web"))
	Must(t, os.WriteFile(file, []byte(`service { name = "cache" }`), 0o644))
	a.Signal(syscall.SIGHUP)
	Eventually(t, "the file to be read again", func() error { return a.Lists("cache", "web") })

	// With a leader, the catalog has each change by the time that it is acknowledged.
	for i := range 10 {
		id := fmt.Sprint("s/", i)
		registerService(a, `{"Name": %q}`, id)
		Must(t, a.Lists("cache", "web", id))
		Must(t, a.Put("/v1/agent/service/deregister/"+id, "").Err)
		Must(t, a.Lists("cache", "web"))
	}
}

// echoCheckStandIn prints its argument and succeeds.
var echoCheckStandIn = DeclareStandIn("echo-check", func(args []string) error {
	_, err := fmt.Print(args[0])
	return err
})

func TestEachKindOfCheckRuns(t *testing.T) {
	t.Parallel()
	address := LoopbackAddress()
	example := strings.ReplaceAll(ReadText(ModuleRoot+"/examples/services/db.hcl"), "127.0.0.1:5432", address+":8500")
	script := fmt.Sprintf(`{"Name": "script", "Args": %s, "Interval": "1s"}`, echoCheckStandIn.HCL("fine"))
	a := StartDev(t, WithoutWork, WithAddress(address), WithFlags("-enable-local-script-checks",
		"-config-file", WriteFile(t, "db.hcl", example), "-config-file", WriteFile(t, "script.json", `{"check": `+script+`}`)))
	Must(t, Contains(a.Put("/v1/agent/check/register", script).Body, "Scripts are disabled"))

	listener, err := net.Listen("tcp", address+":0")
	Must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	registerService(a, `{"name": "web", "checks": [{"http": "http://%s", "interval": "1s", "failures_before_critical": 2},
		{"grpc": %q, "interval": "1s"}, {"udp": %q, "interval": "1s", "timeout": "100ms"}, {"alias_service": "db"}]}`,
		listener.Addr(), a.GRPCAddr(), a.DNSAddr())
	a.AwaitPassing("web", 1)
	Must(t, Contains(a.Get("/v1/agent/checks").Body, `"Output":"fine"`))
	server.Close()
	a.AwaitPassing("web", 0)
	a.AwaitPassing("db", 1)
}

func TestServicesAndMaintCommands(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	file := WriteFile(t, "db.hcl", `service { name = "db" check { ttl = "1h" status = "passing" } }`)
	Must(t, Equal(a.Muster("services", "register", file), "Registered service: db\n"))
	a.Muster("services", "register", "-name", "web", "-id", "w/1", "-port", "80", "-tag", "a", "-meta", "k=v", "-tagged-address", "wan=example.com:81")
	Must(t, Contains(a.Get("/v1/agent/service/w/1").Body, `"Tags":["a"],"Meta":{"k":"v"},"Port":80`, `"wan":{"Address":"example.com","Port":81}`))
	Must(t, Contains(a.Muster("services", "list"), "db", "w/1"))
	Must(t, Contains(a.Refuses("services", "register", "-name", "web", file), "either files or -name"))

	a.Muster("maint", "-enable", "-service", "db", "-reason", "new disk")
	a.AwaitPassing("db", 0)
	a.AwaitPassing("web", 1)
	a.Muster("maint", "-enable")
	a.AwaitPassing("web", 0)
	Must(t, Contains(a.Muster("maint"), "Name:   "+a.Name, "ID:     db", "Reason: new disk"))
	a.Muster("maint", "-disable")
	a.Muster("maint", "-disable", "-service", "db")
	Must(t, Equal(a.Muster("maint"), ""))

	a.Muster("services", "deregister", file)
	Must(t, Contains(a.Refuses("services", "deregister", "-id", "web"), `Unknown service ID "web"`))
	a.Muster("services", "deregister", "-id", "w/1")
	Must(t, a.Lists("consul"))
}

func TestAnAgentsServicesNeedRights(t *testing.T) {
	t.Parallel()
	_, a := StartKeyed(t, WithoutWork)
	web := Sending(a.NewToken("web", `service "web" { policy = "write" }`).SecretID)
	registerService(a, `{"Name": "db", "Check": {"ID": "up", "TTL": "1h"}}`)
	Must(t, a.Put("/v1/agent/service/register", `{"Name": "web", "Check": {"TTL": "1h"}}`, web).Err)
	Must(t, a.Put("/v1/agent/check/pass/service:web", "", web).Err)
	Must(t, a.Lists("db", "web"))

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
		if r := a.Put("/v1/agent/"+attempt[0], attempt[1], web); r.Status != http.StatusForbidden {
			t.Errorf("%q: got %d %s", attempt, r.Status, r.Body)
		}
	}
	Must(t, Equal(a.Put("/v1/agent/service/register", `{"Name": "web"}`, Sending("")).Status, http.StatusForbidden))

	a.Muster("acl", "policy", "create", "-name", "shy", "-rules", `service "db" { policy = "deny" }`)
	a.Muster("acl", "token", "update", "anonymous", "-policy-name", "shy")
	for _, path := range []string{"services", "checks"} {
		if r := a.Get("/v1/agent/"+path, Sending("")); strings.Contains(r.Body, `"db"`) || !strings.Contains(r.Body, `"web"`) {
			t.Errorf("%s shows %s", path, r.Body)
		}
	}
	for _, path := range []string{"service/db", "health/service/id/db", "health/service/name/db"} {
		Must(t, Equal(a.Get("/v1/agent/"+path, Sending("")).Status, http.StatusForbidden))
	}
}

func TestConsulsClientManagesAnAgentsServices(t *testing.T) {
	t.Parallel()
	agent := consulClient(StartDev(t, WithoutWork)).Agent()
	web := &consul.AgentServiceRegistration{
		ID: "w1", Name: "web", Port: 80, Tags: []string{"v1"}, Meta: map[string]string{"my_key": "x"},
		Weights: &consul.AgentWeights{Passing: 3, Warning: 1}, Locality: &consul.Locality{Region: "north"},
		Check: &consul.AgentServiceCheck{CheckID: "beat", TTL: "1h", DeregisterCriticalServiceAfter: "1h"},
		Connect: &consul.AgentServiceConnect{SidecarService: &consul.AgentServiceRegistration{
			Proxy: &consul.AgentServiceConnectProxyConfig{Upstreams: []consul.Upstream{{DestinationName: "db", LocalBindPort: 9191}}},
			Check: &consul.AgentServiceCheck{AliasService: "w1"},
		}},
	}
	Must(t, agent.ServiceRegister(web))
	Must(t, agent.CheckRegister(&consul.AgentCheckRegistration{Name: "extra", ServiceID: "w1", AgentServiceCheck: consul.AgentServiceCheck{TTL: "1h", Status: "passing"}}))
	services, err := agent.ServicesWithFilter(`Kind == "connect-proxy"`)
	Must(t, cmp.Or(err, Equal(slices.Collect(maps.Keys(services)), []string{"w1-sidecar-proxy"})))
	Must(t, Equal(services["w1-sidecar-proxy"].Proxy.Upstreams[0].LocalBindPort, 9191))
	checks, err := agent.ChecksWithFilter(`Status == "passing"`)
	Must(t, cmp.Or(err, Equal(slices.Collect(maps.Keys(checks)), []string{"extra"})))

	healthIs := func(want string) error {
		byID, _, errByID := agent.AgentHealthServiceByID("w1")
		_, sidecars, errByName := agent.AgentHealthServiceByName("web-sidecar-proxy")
		return cmp.Or(errByID, errByName, Equal(byID, want), Equal(len(sidecars), 1))
	}
	Must(t, cmp.Or(agent.UpdateTTL("beat", "slow", consul.HealthWarning), healthIs("warning")))
	Must(t, cmp.Or(agent.PassTTL("beat", "fine"), healthIs("passing")))
	Must(t, cmp.Or(agent.EnableServiceMaintenance("w1", "why"), healthIs("critical"), agent.DisableServiceMaintenance("w1")))
	Must(t, cmp.Or(agent.EnableNodeMaintenance("why"), healthIs("critical"), agent.DisableNodeMaintenance(), healthIs("passing")))

	_, meta, err := agent.Service("w1", nil)
	Must(t, err)
	_, same, err := agent.Service("w1", &consul.QueryOptions{WaitHash: meta.LastContentHash, WaitTime: time.Millisecond})
	Must(t, err)
	Must(t, Equal(same.LastContentHash, meta.LastContentHash))
	woken := make(chan error, 1)
	go func() {
		service, _, err := agent.Service("w1", &consul.QueryOptions{WaitHash: meta.LastContentHash, WaitTime: WaitLimit})
		if err == nil {
			err = Equal(service.Port, 81)
		}
		woken <- err
	}()
	Must(t, agent.FailTTL("beat", "a change that must not end the wait"))
	web.Port = 81
	Must(t, agent.ServiceRegisterOpts(web, consul.ServiceRegisterOpts{ReplaceExistingChecks: true}))
	Must(t, <-woken)

	Must(t, agent.CheckDeregister("beat"))
	Must(t, agent.ServiceDeregister("w1"))
	for _, err := range []error{agent.ServiceDeregister("w1-sidecar-proxy"), agent.CheckDeregister("extra"), agent.PassTTL("beat", "")} {
		status, _ := errors.AsType[consul.StatusError](err)
		Must(t, Equal(status.Code, http.StatusNotFound))
	}
}

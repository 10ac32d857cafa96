package e2e

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
)

func TestConsulsClientManagesAnAgentsServices(t *testing.T) {
	t.Parallel()
	client, err := consul.NewClient(&consul.Config{Address: startDev(t, withoutWork).httpAddr()})
	must(t, err)
	agent := client.Agent()
	web := &consul.AgentServiceRegistration{
		ID: "w1", Name: "web", Port: 80, Tags: []string{"v1"}, Meta: map[string]string{"my_key": "x"},
		Weights: &consul.AgentWeights{Passing: 3, Warning: 1}, Locality: &consul.Locality{Region: "north"},
		Check: &consul.AgentServiceCheck{CheckID: "beat", TTL: "1h", DeregisterCriticalServiceAfter: "1h"},
		Connect: &consul.AgentServiceConnect{SidecarService: &consul.AgentServiceRegistration{
			Proxy: &consul.AgentServiceConnectProxyConfig{Upstreams: []consul.Upstream{{DestinationName: "db", LocalBindPort: 9191}}},
			Check: &consul.AgentServiceCheck{AliasService: "w1"},
		}},
	}
	must(t, agent.ServiceRegister(web))
	must(t, agent.CheckRegister(&consul.AgentCheckRegistration{Name: "extra", ServiceID: "w1", AgentServiceCheck: consul.AgentServiceCheck{TTL: "1h", Status: "passing"}}))
	services, err := agent.ServicesWithFilter(`Kind == "connect-proxy"`)
	must(t, cmp.Or(err, equal(slices.Collect(maps.Keys(services)), []string{"w1-sidecar-proxy"})))
	must(t, equal(services["w1-sidecar-proxy"].Proxy.Upstreams[0].LocalBindPort, 9191))
	checks, err := agent.ChecksWithFilter(`Status == "passing"`)
	must(t, cmp.Or(err, equal(slices.Collect(maps.Keys(checks)), []string{"extra"})))

	healthIs := func(want string) error {
		byID, _, errByID := agent.AgentHealthServiceByID("w1")
		_, sidecars, errByName := agent.AgentHealthServiceByName("web-sidecar-proxy")
		return cmp.Or(errByID, errByName, equal(byID, want), equal(len(sidecars), 1))
	}
	must(t, cmp.Or(agent.UpdateTTL("beat", "slow", consul.HealthWarning), healthIs("warning")))
	must(t, cmp.Or(agent.PassTTL("beat", "fine"), healthIs("passing")))
	must(t, cmp.Or(agent.EnableServiceMaintenance("w1", "why"), healthIs("critical"), agent.DisableServiceMaintenance("w1")))
	must(t, cmp.Or(agent.EnableNodeMaintenance("why"), healthIs("critical"), agent.DisableNodeMaintenance(), healthIs("passing")))

	_, meta, err := agent.Service("w1", nil)
	must(t, err)
	_, same, err := agent.Service("w1", &consul.QueryOptions{WaitHash: meta.LastContentHash, WaitTime: time.Millisecond})
	must(t, err)
	must(t, equal(same.LastContentHash, meta.LastContentHash))
	woken := make(chan error, 1)
	go func() {
		service, _, err := agent.Service("w1", &consul.QueryOptions{WaitHash: meta.LastContentHash, WaitTime: waitLimit})
		if err == nil {
			err = equal(service.Port, 81)
		}
		woken <- err
	}()
	must(t, agent.FailTTL("beat", "a change that must not end the wait"))
	web.Port = 81
	must(t, agent.ServiceRegisterOpts(web, consul.ServiceRegisterOpts{ReplaceExistingChecks: true}))
	must(t, <-woken)

	must(t, agent.CheckDeregister("beat"))
	must(t, agent.ServiceDeregister("w1"))
	for _, err := range []error{agent.ServiceDeregister("w1-sidecar-proxy"), agent.CheckDeregister("extra"), agent.PassTTL("beat", "")} {
		status, _ := errors.AsType[consul.StatusError](err)
		must(t, equal(status.Code, http.StatusNotFound))
	}
}

package catalog

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestConsulsClientManagesAnAgentsServices(t *testing.T) {
	t.Parallel()
	client, err := consul.NewClient(&consul.Config{Address: StartDev(t, WithoutWork).HTTPAddr()})
	Must(t, err)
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

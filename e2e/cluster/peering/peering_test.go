package peering

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	consul "github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc/musterv1"
)

func consulOf(a *Agent) *consul.Client {
	client, err := consul.NewClient(&consul.Config{Address: a.HTTPAddr(), Token: a.Header.Get("X-Consul-Token")})
	Must(a.T, err)
	return client
}

// register puts an instance on a node of its own, at 10.0.0.N.
func register(a *Agent, service string, n int, status string, tags ...string) {
	a.T.Helper()
	_, err := consulOf(a).Catalog().Register(&consul.CatalogRegistration{
		Node: fmt.Sprint("n", n), Address: fmt.Sprint("10.0.0.", n), Service: &consul.AgentService{Service: service, Port: 80, Tags: tags},
		Check: &consul.AgentCheck{CheckID: service, ServiceID: service, Status: status, Output: "private"},
	}, nil)
	Must(a.T, err)
}

func awaitAddresses(a *Agent, name string, want ...string) {
	a.T.Helper()
	Eventually(a.T, name, func() error {
		reply, err := a.Dig("udp", name, dns.TypeA)
		if err != nil {
			return err
		}
		var got []string
		for _, record := range reply.Answer {
			got = append(got, record.(*dns.A).A.String())
		}
		return Equal(slices.Sorted(slices.Values(got)), want)
	})
}

func TestConsulsClientPeersExportsAndFailsOver(t *testing.T) {
	t.Parallel()
	eu, us, ctx := StartDev(t, InRegion("eu"), WithoutWork), StartDev(t, InRegion("us"), WithoutWork), t.Context()
	inEU, inUS := consulOf(eu), consulOf(us)
	register(eu, "web", 1, "passing", "v1")
	register(eu, "private", 1, "passing")
	register(us, "web", 2, "passing", "v1")

	made, _, err := inEU.Peerings().GenerateToken(ctx, consul.PeeringGenerateTokenRequest{PeerName: "us", Meta: map[string]string{"a": "b"}}, nil)
	Must(t, err)
	establish := func(in *consul.Client, name string) error {
		_, _, err := in.Peerings().Establish(ctx, consul.PeeringEstablishRequest{PeerName: name, PeeringToken: made.PeeringToken}, nil)
		return err
	}
	Must(t, Contains(fmt.Sprint(establish(inEU, "self")), "cannot peer with itself"))
	Must(t, establish(inUS, "europe"))
	Must(t, cmp.Or(Contains(fmt.Sprint(establish(inUS, "again")), "peered already"), establish(inUS, "europe")))
	Must(t, Contains(fmt.Sprint(establish(consulOf(StartDev(t, WithoutWork)), "eu")), "has been used"))
	peering, _, err := inUS.Peerings().Read(ctx, "europe", nil)
	Must(t, cmp.Or(err, Equal(peering.State, consul.PeeringStateActive), Equal(peering.Remote.Datacenter, "eu")))
	Must(t, Equal(us.Get("/v1/catalog/services?peer=europe").Body, "{}"))

	woken := BlockOn(t, us, "/v1/health/service/web?peer=europe")
	entry := &consul.ExportedServicesConfigEntry{Name: "default", Services: []consul.ExportedService{{Name: "web", Consumers: []consul.ServiceConsumer{{Peer: "us"}}}}}
	_, _, err = inEU.ConfigEntries().Set(entry, nil)
	Must(t, cmp.Or(err, Contains((<-woken).Body, `"PeerName":"europe"`, `"Datacenter":"eu"`, "10.0.0.1")))
	stored, _, err := inEU.ConfigEntries().Get(consul.ExportedServices, "default", nil)
	Must(t, cmp.Or(err, Equal(stored.(*consul.ExportedServicesConfigEntry).Services, entry.Services)))
	exported, _, err := inEU.ExportedServices(nil)
	Must(t, cmp.Or(err, Equal(exported[0].Consumers.Peers, []string{"us"})))
	for _, path := range []string{"health/service/web", "catalog/service/web", "catalog/services", "catalog/nodes", "catalog/node/n1", "health/checks/web", "health/state/any", "health/node/n1"} {
		byPeer := us.Get("/v1/" + path + "?peer=europe").Body
		Must(t, cmp.Or(Equal(us.Get("/v1/"+path+"?dc=eu").Body, byPeer), Equal(strings.Contains(byPeer, "private"), false), Equal(strings.Contains(byPeer, "n1") || byPeer == `{"web":["v1"]}`, true)))
	}
	Must(t, Contains(us.Get("/v1/catalog/nodes?peer=europe%00n1").Body, "cannot name a peer"))
	none, err := musterv1.NewCatalogClient(DialGRPC(t, us.GRPCAddr(), nil)).ListNodes(ctx, &musterv1.ListRequest{Scope: &musterv1.Scope{PeerName: "europe\x00n1"}})
	Must(t, cmp.Or(err, Equal(len(none.GetNodes()), 0)))
	Must(t, cmp.Or(Equal(us.Get("/v1/catalog/datacenters").Body, `["us","eu"]`), Contains(us.Put("/v1/kv/a?dc=eu", "").Body, "only the exported services")))
	overGRPC, err := musterv1.NewCatalogClient(DialGRPC(t, us.GRPCAddr(), nil)).ServiceNodes(ctx, &musterv1.ServiceRequest{Service: "web", Scope: &musterv1.Scope{Datacenter: "eu"}})
	Must(t, cmp.Or(err, Equal(overGRPC.GetNodes()[0].GetService().GetPeerName(), "europe")))
	for _, name := range []string{"web.service.europe.peer.consul.", "v1.web.service.eu.consul.", "n1.node.europe.peer.consul."} {
		awaitAddresses(us, name, "10.0.0.1")
	}
	Must(t, cmp.Or(us.Resolves("private.service.europe.peer.consul.", dns.RcodeNameError), us.Resolves("service.europe.peer.consul.", dns.RcodeSuccess), us.Resolves("service.eu.consul.", dns.RcodeSuccess)))

	query := &consul.PreparedQueryDefinition{Name: "any-web", Service: consul.ServiceQuery{
		Service: "web", Tags: []string{"v1", "!old"}, Failover: consul.QueryFailoverOptions{Targets: []consul.QueryFailoverTarget{{Peer: "nobody"}, {Peer: "europe"}}},
	}}
	query.ID, _, err = inUS.PreparedQuery().Create(query, nil)
	Must(t, err)
	awaitAddresses(us, "any-web.query.consul.", "10.0.0.2")
	register(us, "web", 2, "critical", "v1")
	awaitAddresses(us, "any-web.query.consul.", "10.0.0.1")
	result, _, err := inUS.PreparedQuery().Execute(query.ID, nil)
	Must(t, cmp.Or(err, Equal(result.Datacenter, "eu"), Equal(result.Failovers, 1), Equal(len(result.Nodes), 1)))
	register(eu, "web", 1, "passing", "v1", "old")
	awaitAddresses(us, "any-web.query.consul.")
	query.Service.Failover = consul.QueryFailoverOptions{NearestN: 2}
	_, err = inUS.PreparedQuery().Update(query, nil)
	Must(t, Contains(fmt.Sprint(err), "NearestN is not served"))
	_, err = inUS.PreparedQuery().Delete(query.ID, nil)
	Must(t, cmp.Or(err, Equal(us.Get("/v1/query").Body, "[]")))

	eu.Muster("peering", "export", "private", "us")
	eu.Muster("peering", "export", "-remove", "web", "us")
	us.AwaitBody("/v1/catalog/services?peer=europe", `{"private":[]}`)
	Must(t, Contains(us.Muster("peering", "list"), "europe", "active", "private"))
	us.AwaitBody("/v1/agent/metrics?format=prometheus", `muster_peering_up{peer="europe"} 1`, `muster_peering_imported_instances{peer="europe"} 1`)

	_, err = inEU.Peerings().Delete(ctx, "us", nil)
	Must(t, err)
	us.AwaitPeering("europe", api.PeeringTerminated)
	Must(t, cmp.Or(Equal(us.Get("/v1/catalog/services?peer=europe").Body, "{}"), Equal(eu.Get("/v1/peerings").Body, "[]"), Equal(eu.Get("/v1/secrets").Body, "[]")))
}

func TestATemplateThatNamesNoPeerGetsAWarning(t *testing.T) {
	t.Parallel()
	a := StartDev(t, WithoutWork)
	file := WriteWorkload(t, `fleet "front" {
  command = ["front"]
  template "list" { content = "{{ len (service \"db?peer=mars\") }}" }
}`)
	Must(t, Contains(a.Try("plan", file).String(), `there is no peer`, "mars"))
	a.Muster("apply", "-detach", file)
	Must(t, Contains(a.Muster("why", "front"), `there is no peer "mars"`))
}

func TestPeeringNeedsItsRights(t *testing.T) {
	t.Parallel()
	a := StartServers(t, 1, WithKeys(Keygen(t)), WithoutWork)[0]
	team := a.NewToken("ann", `queue "default" { policy = "submit" }
		service "mine" { policy = "write" }
		query "mine" { policy = "write" }`).SecretID
	for _, args := range [][]string{
		{"peering", "generate-token", "us"}, {"peering", "list"}, {"peering", "delete", "us"}, {"peering", "export", "mine", "us"}, {"release", "us:theirs-aaaaaaaa.aaaaaaaaaaaa"},
		{"apply", WriteWorkload(t, "fleet \"theirs\" {\ncommand = [\"true\"]\nexport_to = [\"us\"]\n}")},
	} {
		Must(t, Contains(a.As(team).Fails(t, args...), "Permission denied"))
	}
	for body, status := range map[string]int{
		`{"Name": "mine", "Service": {"Service": "mine"}}`: 200, `{"Name": "theirs", "Service": {"Service": "mine"}}`: 403, `{"Name": "mine", "Service": {"Service": "theirs"}}`: 403,
	} {
		Must(t, Equal(a.Request("POST", "/v1/query", body, Sending(team)).Status, status))
	}
	a.As(a.NewToken("op", `operator = "write"`).SecretID).OK(t, "peering", "generate-token", "us")
	Must(t, Contains(a.Muster("audit"), "peering generate-token"))
	for rules, sees := range map[string]bool{``: false, `peering = "read"`: true, `operator = "read"`: true, "operator = \"read\"\npeering = \"deny\"": false} {
		scraper := Sending(a.NewToken(fmt.Sprint("scraper", len(rules)), "agent_prefix \"\" { policy = \"read\" }\n"+rules).SecretID)
		scraped := a.Get("/v1/agent/metrics?format=prometheus", scraper).Body
		Must(t, cmp.Or(Contains(scraped, "muster_raft_leader"), Equal(strings.Contains(scraped, `peer="us"`), sees)))
	}
}

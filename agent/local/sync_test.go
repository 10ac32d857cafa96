package local

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const waitLimit = time.Minute

func configFor(server *servertest.Server) Config {
	return Config{Node: structs.Node{ID: servertest.NodeID, Node: servertest.Node}, Client: server.Client}
}

// sync does one round of anti-entropy, and returns the node's entries.
func (a agent) sync() (listed listing) {
	a.t.Helper()
	_, err := a.syncOnce(a.t.Context(), &listed)
	testutil.Must(a.t, err)
	testutil.Must(a.t, a.read(a.t.Context(), &listed, 0))
	return listed
}

func (a agent) syncsTo(want string) {
	a.t.Helper()
	if listed := a.sync(); describe(listed.Services, listed.Checks) != want {
		a.t.Fatalf("the catalog has %q, want %q", describe(listed.Services, listed.Checks), want)
	}
}

func (a agent) awaitListed(want string) {
	a.t.Helper()
	var listed listing
	for giveUp := time.Now().Add(waitLimit); describe(listed.Services, listed.Checks) != want; {
		if time.Now().After(giveUp) {
			a.t.Fatalf("the catalog has %q, want %q", describe(listed.Services, listed.Checks), want)
		}
		testutil.Must(a.t, a.read(a.t.Context(), &listed, time.Second))
	}
}

func TestNothingIsWrittenUnlessItDiffers(t *testing.T) {
	t.Parallel()
	a := open(t, configFor(servertest.Start(t)), "")
	const web = `{"Name": "web", "Tags": [], "Meta": {}, "Address": "127.0.0.1", "Check": {"ID": "c", "TTL": "1h"},
		"Connect": {"SidecarService": {"Check": {"TTL": "1h"}, "Proxy": {"Upstreams": [{"DestinationName": "db"}], "Config": {"a": 1}}}}}`
	a.register(web)
	testutil.Must(t, a.Beat(admin, "c", structs.Passing, "at noon"))
	listed := a.sync()
	a.register(web)
	testutil.Must(t, a.Beat(admin, "c", structs.Passing, "at one"))
	if d := a.compare(listed.NodeServices); len(d.writes) > 0 {
		t.Errorf("it would write %+v", d.writes[0])
	}
	a.checks["c"].outputDue = time.Now()
	if output := a.sync().Checks[0].Output; output != "at one" {
		t.Errorf("once it is due, the output is %q", output)
	}
}

func TestTheCatalogOverridesTagsUntilTheNextRegistration(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	a := open(t, configFor(server), "")
	const form = `{"Name": "db", "Port": 5, "Tags": [%q], "EnableTagOverride": true}`
	override := func(tag string) {
		server.Register(t, wire.Registration{Node: a.Node, SkipNodeUpdate: true, Service: &structs.NodeService{Service: "db", Tags: []string{tag}}})
	}
	a.register(form, "replica")
	a.syncsTo("db:5replica")
	override("primary")
	a.syncsTo("db:5primary")
	a.has("db:5primary")
	a.register(form, "spare")
	a.syncsTo("db:5spare")

	a.register(form, "late")
	var listed listing
	testutil.Must(t, a.read(t.Context(), &listed, 0))
	override("later")
	_, err := rpc.SyncNode.Call(t.Context(), a.Client, a.compare(listed.NodeServices).writes[0])
	testutil.Must(t, err)
	a.awaitListed("db:5later")
}

func TestMoreThanOneEntryHoldsIsWrittenInParts(t *testing.T) {
	t.Parallel()
	a := open(t, configFor(servertest.Start(t)), "")
	const count = 12
	for i := range count {
		a.register(`{"Name": "s%d", "Tags": [%q], "Check": {"TTL": "1h"}}`, i, strings.Repeat("x", 400<<10))
	}
	for _, write := range a.compare(view.NodeServices{Node: &a.Node}).writes {
		for _, c := range write.Checks {
			if !slices.ContainsFunc(write.Services, func(s *structs.NodeService) bool { return s.ID == c.ServiceID }) {
				t.Errorf("%s is written apart from its service", c.CheckID)
			}
		}
	}
	if listed := a.sync(); len(listed.Services) != count || len(listed.Checks) != count {
		t.Errorf("the catalog has %d services and %d checks", len(listed.Services), len(listed.Checks))
	}
}

func TestARestartKeepsTheListedStatusUntilTheFirstResult(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	open(t, configFor(server), `check { id = "c" ttl = "1h" status = "warning" }`).syncsTo("c=warning")
	silent := testutil.Listen(t)
	open(t, configFor(server), `check { id = "c" http = "http://`+silent.Addr().String()+`" interval = "1h" timeout = "1h" }`).syncsTo("c=warning")
}

func TestAnAliasFollowsAnotherNode(t *testing.T) {
	t.Parallel()
	server := servertest.Start(t)
	a := open(t, configFor(server), `check { id = "c" alias_node = "other" alias_service = "db" }`)
	servertest.Run(t, a.Sync)
	a.awaitListed("c=critical")
	for _, status := range []structs.Health{structs.Passing, structs.Warning} {
		server.Register(t, wire.Registration{
			Node: structs.Node{Node: "other", Address: "127.0.0.1"}, Service: &structs.NodeService{Service: "db"},
			Checks: []*structs.HealthCheck{{CheckID: "up", ServiceID: "db", Status: status}},
		})
		a.awaitListed("c=" + string(status))
	}
	_, err := rpc.Deregister.Call(t.Context(), a.Client, &wire.Deregistration{Node: "other", ServiceID: "db"})
	testutil.Must(t, err)
	a.awaitListed("c=critical")
}

package e2e

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"testing"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

func TestKeygenNeverOverwrites(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	must(t, uuid.Validate(keys.token()))
	before := readText(keys.path("node.key"))
	must(t, os.Remove(keys.path("server.key")))
	must(t, contains(invocation{}.fails(t, "keygen", "-out", string(keys)), "node.key exists"))
	must(t, equal(readText(keys.path("node.key")), before))
	must(t, equal(readText(keys.path("server.key")), "")) // it would not go with the others
	must(t, contains(invocation{}.fails(t, "keygen", "-rotate", keys.path("node.key"), "-out", "next"), "starts from server.key"))
}

func TestAgentRefusesUnsafeKeySettings(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	readable := writeFile(t, "server.key", readText(keys.path("server.key")))
	for want, flags := range map[string][]string{
		"`muster keygen` and give -key-file": {"-client", "0.0.0.0"},
		"chmod 600 " + readable:              {"-key-file", readable},
		"a server needs server.key":          {"-key-file", keys.path("node.key")},
		"this is not a key file":             {"-key-file", keys.path("admin.token")},
		"it names no file":                   {"-key-file", ""},
		"drop one of them":                   {"-key-file", keys.path("server.key"), "-insecure"},
		"-https-port needs a key":            {"-https-port", "8443"},
	} {
		if err := contains(invocation{}.fails(t, append([]string{"agent", "-dev", "-bind", loopbackAddress()}, flags...)...), want); err != nil {
			t.Errorf("%q: %v", flags, err)
		}
	}
}

func TestOnlyTheClustersKeysJoin(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	server := startDev(t, withKeys(keys))
	for _, stranger := range []*agent{newAgent(t), newAgent(t, withKeys(keygen(t))), newAgent(t, withFlags("-server"), withKeys(keygen(t)))} {
		withFlags("-join", server.Address)(stranger)
		must(t, contains(stranger.launch().wait().Stderr, "keys of one cluster"))
	}
	var members []struct{ Name string }
	must(t, server.get("/v1/agent/members").decode(&members))
	must(t, equal(len(members), 1))
}

func TestEachNodeServesHTTPSAndGRPCAsItself(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	server := startDev(t, withKeys(keys), withoutWork)
	client := startClient(t, []*agent{server}, withKeys(keys), withoutWork)
	for a, other := range map[*agent]*agent{server: client, client: server} {
		for _, name := range []string{"", a.Name, a.Name + ".node.consul"} {
			r := a.getHTTPS(keys.trust(name), "/v1/agent/self", keys.token())
			must(t, cmp.Or(r.Err, contains(r.Body, a.Name)))
		}
		for _, name := range []string{other.Name, other.Address} {
			if err := a.getHTTPS(keys.trust(name), "/v1/status/leader", keys.token()).Err; !errors.As(err, new(x509.HostnameError)) {
				t.Errorf("%s as %s: %v, want a wrong name", a.Name, name, err)
			}
		}
		conn, err := grpc.NewClient(a.httpsAddr(), grpc.WithTransportCredentials(credentials.NewTLS(keys.trust(""))), grpc.WithNoProxy())
		must(t, err)
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-consul-token", keys.token())
		health, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		must(t, cmp.Or(err, conn.Close(), equal(health.GetStatus(), grpc_health_v1.HealthCheckResponse_SERVING)))
	}
}

func TestANameStaysWithItsKeyUntilRemoved(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	server := startDev(t, withKeys(keys), withoutWork)
	node := startClient(t, []*agent{server}, withKeys(keys), withoutWork)
	inCatalog := func(want bool) {
		t.Helper()
		eventually(t, "the catalog to change", func() error {
			r := server.get("/v1/catalog/nodes")
			return cmp.Or(r.Err, equal(contains(r.Body, node.Name) == nil, want))
		})
	}
	rebuilt := newAgent(t, withName(node.Name), withAddress(node.Address), withKeys(keys), withoutWork, joining(server))
	refused := func(a *agent, why string) {
		t.Helper()
		must(t, contains(a.launch().wait().Stderr, why))
	}

	must(t, equal(node.terminate().Code, 0))
	inCatalog(false)
	refused(rebuilt, "belongs to another machine's key")
	node.start()
	inCatalog(true)

	must(t, contains(server.refuses("remove", server.Name), "is running"))
	must(t, contains(server.refuses("remove", "nobody"), `no node "nobody"`))
	server.muster("remove", node.Name)
	must(t, contains(node.wait().Stderr, "was removed from the cluster"))
	inCatalog(false)
	refused(rebuilt, "was removed from the cluster")

	server.muster("remove", "-free-name", node.Name)
	refused(node, "was removed from the cluster")
	rebuilt.start()
	inCatalog(true)
}

func TestKeyedClusterReturnsAfterAllAreKilled(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	servers := startServers(t, 3, withKeys(keys), withoutWork)
	client := startClient(t, servers, withKeys(keys), withoutWork)
	must(t, client.put("/v1/kv/kept", "value").Err)
	all := append([]*agent{client}, servers...)
	for _, a := range all {
		a.kill()
	}
	startAll(all...)
	leaderOf(t, servers...)
	r := client.get("/v1/kv/kept?raw")
	must(t, cmp.Or(r.Err, equal(r.Body, "value")))
	must(t, equal(client.put("/v1/kv/kept", "other", "X-Consul-Token: ").Status, http.StatusForbidden))
	must(t, contains(client.command("MUSTER_TOKEN=").fails(t, "run", "--", "true"), "Permission denied"))
}

func TestKeyedServersLeaveAndJoin(t *testing.T) {
	t.Parallel()
	keys := keygen(t)
	servers := startServers(t, 3, withKeys(keys), withoutWork)
	leader := leaderOf(t, servers...)
	leader.muster("leave")
	eventually(t, "two peers", func() error {
		var peers []string
		err := except(servers, leader)[0].get("/v1/status/peers").decode(&peers)
		return cmp.Or(err, equal(len(peers), 2))
	})

	// Its successor comes in by enrolment, and one that was removed does not come back.
	rest := except(servers, leader)
	successor := newAgent(t, withFlags("-server"), withKeys(keys), withoutWork, joining(rest...)).start()
	awaitPeer := func(want bool) {
		eventually(t, "the peers to change", func() error {
			r := rest[0].get("/v1/status/peers")
			return cmp.Or(r.Err, equal(contains(r.Body, successor.Address+":") == nil, want))
		})
	}
	awaitPeer(true)
	successor.kill()
	rest[0].muster("remove", successor.Name)
	awaitPeer(false)
	must(t, contains(successor.launch().wait().Stderr, "was removed from the cluster"))
}

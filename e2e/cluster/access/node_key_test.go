package access

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/api"
	. "github.com/muster-cluster/muster/e2e/harness"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/servertest"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// keyHolder has node.key, and does with it what the agent will not.
type keyHolder struct {
	t      *testing.T
	self   structs.Member
	id     *keys.Identity
	client *rpc.Client
}

func serverPort(a *Agent) string { return net.JoinHostPort(a.Address, "8300") }

func newKeyHolder(t *testing.T, dir KeyDir, name string, server *Agent) *keyHolder {
	ring, err := keys.Load(dir.Path("node.key"))
	Must(t, err)
	h := &keyHolder{t: t, self: structs.Member{Name: name, ID: uuid.NewString(), Address: LoopbackAddress(), Datacenter: "dc1"}}
	h.id = keys.NewIdentity(ring, keys.Self{Name: name, Key: keys.NewOwnKey(), Addresses: []netip.Addr{netip.MustParseAddr(h.self.Address)}})
	h.client = rpc.NewClient(func() []string { return []string{serverPort(server)} })
	h.client.UseKeys(h.id)
	t.Cleanup(h.client.Close)
	return h
}

var errReceived = errors.New("a message was received")

func (h *keyHolder) enrolAs(self structs.Member) error {
	err := rpc.Enrol.Follow(h.t.Context(), h.client, &self, func([]byte) error { return errReceived })
	if errors.Is(err, errReceived) {
		return nil
	}
	return err
}

func (h *keyHolder) follow(node string) error {
	return rpc.Assignments.Follow(h.t.Context(), h.client, &wire.Following{Name: node}, func(wire.Assignments) error { return errReceived })
}

// gossip joins the agent's pool with these tags.
func (h *keyHolder) gossip(with *Agent, tags map[string]string) *serf.Serf {
	conf := serf.DefaultConfig()
	conf.NodeName, conf.Tags, conf.Logger = h.self.Name, tags, slog.NewLogLogger(servertest.Logger(h.t).Handler(), slog.LevelDebug)
	tags["dc"], tags["id"] = h.self.Datacenter, h.self.ID
	list := conf.MemberlistConfig
	list.BindAddr, list.BindPort, list.SecretKey, list.Logger = h.self.Address, 8301, h.id.Ring().GossipKeys()[0], conf.Logger
	conf.LogOutput = nil
	pool, err := serf.Create(conf)
	Must(h.t, err)
	h.t.Cleanup(func() { Must(h.t, pool.Shutdown()) })
	_, err = pool.Join([]string{net.JoinHostPort(with.Address, "8301")}, true)
	Must(h.t, err)
	return pool
}

func TestNodeKeyOnlyEnrols(t *testing.T) {
	t.Parallel()
	dir := Keygen(t)
	server := StartDev(t, WithKeys(dir), WithoutWork)
	victim := StartClient(t, []*Agent{server}, WithKeys(dir), WithoutWork)
	namesake, other := newKeyHolder(t, dir, victim.Name, server), newKeyHolder(t, dir, "other", server)
	refused := func(what string, err error, want structs.Code) {
		t.Helper()
		if structs.CodeOf(err) != want {
			t.Errorf("%s: %v, want it %s", what, err, want)
		}
	}

	refused("own assignments before enrolling", other.follow("other"), structs.Denied)
	refused("enrol under a taken name", namesake.enrolAs(namesake.self), structs.Conflict)
	refused("enrol under another certificate's name", other.enrolAs(namesake.self), structs.Denied)
	asServer := other.self
	asServer.Server = &structs.ServerInfo{Port: 8300}
	refused("enrol as a server", other.enrolAs(asServer), structs.Denied)
	Must(t, other.enrolAs(other.self))

	for _, h := range []*keyHolder{namesake, other} {
		refused("another node's launch contexts", h.follow(victim.Name), structs.Denied)
		_, err := rpc.Report.Call(t.Context(), h.client, &wire.Report{Node: victim.Name, Run: "run", Sequence: 1})
		refused("report as another node", err, structs.Denied)
		_, err = rpc.Register.Call(t.Context(), h.client, &wire.Registration{Node: structs.Node{Node: victim.Name, Address: h.self.Address}})
		refused("register as another node", err, structs.Denied)
		_, err = rpc.Depart.Call(t.Context(), h.client, &structs.Named{Name: victim.Name})
		refused("leave as another node", err, structs.Denied)
	}

	// Raft would wait for a request on a connection that reached it.
	conn, err := rpc.Dial(t.Context(), serverPort(server), rpc.ProtocolRaft, other.id)
	Must(t, err)
	defer conn.Close()
	Must(t, conn.SetDeadline(time.Now().Add(WaitLimit)))
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a node's connection reached Raft")
	}

	// Removal ends a stream that is open.
	ctx, cancel := context.WithTimeout(t.Context(), WaitLimit)
	defer cancel()
	err = rpc.Enrol.Follow(ctx, other.client, &other.self, func([]byte) error {
		server.Muster("remove", "other")
		return nil
	})
	Must(t, ctx.Err())
	Must(t, Equal(err != nil, true))
	refused("own assignments after removal", other.follow("other"), structs.Denied)
}

func TestGossipMakesNoServer(t *testing.T) {
	t.Parallel()
	dir := Keygen(t)
	servers := NewServers(t, 2, WithKeys(dir), WithoutWork)
	servers[0].Start()
	pretender := newKeyHolder(t, dir, "pretender", servers[0])
	pretender.self.ID = uuid.Nil.String() // the lowest ID would form the cluster
	pool := pretender.gossip(servers[0], map[string]string{"role": "consul", "port": "8300", "expect": "2", "format": "0"})
	servers[1].Start()
	leader := LeaderOf(t, servers...)
	Must(t, pretender.enrolAs(pretender.self))
	leader.AwaitBody("/v1/catalog/nodes", "pretender")

	var (
		peers     []string
		instances []struct{ Node string }
		members   []api.Member
	)
	Must(t, cmp.Or(leader.Get("/v1/status/peers").Decode(&peers), leader.Get("/v1/catalog/service/consul").Decode(&instances),
		leader.Get("/v1/agent/members").Decode(&members)))
	members = slices.DeleteFunc(members, func(m api.Member) bool { return !m.IsServer() })
	Must(t, Equal([]int{len(peers), len(instances), len(members)}, []int{2, 2, 2}))

	// Nor does gossip give away the next generation's key.
	leader.InstallKeys(Keygen(t, "-rotate", dir.Path("server.key")))
	leader.Muster("reload")
	Eventually(t, "every member to answer", func() error {
		listed, _ := pool.KeyManager().ListKeys() // the agents' refusals are its error
		if len(listed.Keys) > 1 {
			t.Fatalf("gossip lists %d keys", len(listed.Keys))
		}
		return Equal(listed.NumResp, 3)
	})
}

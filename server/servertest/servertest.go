// Package servertest runs a real server inside a test, alone and in memory.
package servertest

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// How the server appears in the catalog.
const (
	Node       = "server"
	NodeID     = "00000000-0000-0000-0000-000000000001"
	Datacenter = "dc1"
)

// Server is a cluster of one.
type Server struct {
	// Address is that of the server port, on loopback.
	Address string
	// Client calls the server in this process, as its own agent would.
	Client *rpc.Client
	// Raft lets a test read the state, and propose what no call does.
	Raft *consensus.Node
	// Stop ends the server and waits for it. The end of the test does so too.
	Stop func()
}

// Start returns once the server leads, is in the catalog and answers stale reads.
func Start(t testing.TB) *Server {
	t.Helper()
	listener := testutil.Listen(t)
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	s := &Server{Address: address.String()}
	s.Client = s.RemoteClient(t)
	running, err := server.New(server.Config{
		NodeID: NodeID, Listener: listener, Advertise: address, Expect: 1, Raft: consensus.DefaultTuning,
		Client: s.Client, Logger: Logger(t), Datacenter: Datacenter,
		Membership: alone{
			Name: Node, ID: NodeID, Address: address.Addr().String(), Datacenter: Datacenter, Status: structs.MemberAlive,
			Server: &structs.ServerInfo{Port: int(address.Port()), Format: fsm.FormatVersion, Expect: 1},
		},
	})
	testutil.Must(t, err)
	s.Client.UseLocal(s.Address, running.Handlers())
	s.Raft, s.Stop = running.Node, Run(t, running.Run)

	for opts := (rpc.Options{Consistency: rpc.Stale}); ; {
		nodes, meta, err := rpc.Nodes.Call(t.Context(), s.Client, &wire.NodeFilter{}, opts)
		if err != nil {
			t.Fatalf("wait for the server to register itself: %v", err)
		}
		if len(nodes) > 0 {
			return s
		}
		opts.After = meta.Index
	}
}

// RemoteClient returns a client that calls over the network, as another agent
// would. Unlike Client, it loses the server at Stop.
func (s *Server) RemoteClient(t testing.TB) *rpc.Client {
	client := rpc.NewClient(func() []string { return []string{s.Address} })
	t.Cleanup(client.Close)
	return client
}

// Register writes to the catalog, and fails the test if that is refused.
func (s *Server) Register(t testing.TB, r wire.Registration) {
	t.Helper()
	if _, err := rpc.Register.Call(t.Context(), s.Client, &r); err != nil {
		t.Fatalf("register on node %q: %v", r.Node.Node, err)
	}
}

// Run runs a part of an agent until stop is called or the test ends, and fails the test if the part fails.
func Run(t testing.TB, part func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- part(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("ended with an error: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// Logger writes warnings and errors to the test's output.
func Logger(t testing.TB) *slog.Logger {
	return slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

// alone is the membership of a cluster with one member.
type alone structs.Member

func (a alone) Members() []structs.Member { return []structs.Member{structs.Member(a)} }
func (alone) Changed() <-chan struct{}    { return nil }
func (alone) ForceLeave(string) error     { return nil }
func (alone) AnnounceLead() error         { return nil }

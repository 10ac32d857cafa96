//go:build slow

package consensus

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// heldListener keeps all answers back while its lock is held.
type heldListener struct {
	net.Listener
	hold *sync.RWMutex
}

type heldConn struct {
	net.Conn
	hold *sync.RWMutex
}

func (l heldListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return heldConn{conn, l.hold}, err
}

func (c heldConn) Write(p []byte) (int, error) {
	c.hold.RLock()
	defer c.hold.RUnlock()
	return c.Conn.Write(p)
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for err := try(); err != nil; err = try() {
		if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func startThree(t *testing.T, hold *sync.RWMutex) (nodes []*Node) {
	var (
		voters  []raft.Server
		running sync.WaitGroup
	)
	ctx := t.Context()
	for i := range 3 {
		listener, client := testutil.Listen(t), rpc.NewClient(func() []string { return nil })
		mux := rpc.NewMux(listener, listener.Addr().(*net.TCPAddr), nil)
		n, err := New(Config{
			NodeID: fmt.Sprint(i), Listener: heldListener{mux.Listener(rpc.ProtocolRaft), hold}, Dir: t.TempDir(),
			Tuning: DefaultTuning, Client: client, Membership: nobody{}, Logger: slog.New(slog.DiscardHandler),
		})
		testutil.Must(t, err)
		t.Cleanup(func() {
			running.Wait()
			client.Close()
		})
		running.Go(func() { _ = mux.Serve(ctx) })
		running.Go(func() {
			if err := n.Run(ctx, func(term *Term) { <-term.Ctx.Done() }); err != nil {
				t.Error(err)
			}
		})
		nodes, voters = append(nodes, n), append(voters, raft.Server{ID: raft.ServerID(n.cfg.NodeID), Address: raft.ServerAddress(listener.Addr().String())})
	}
	testutil.Must(t, nodes[0].raft.BootstrapCluster(raft.Configuration{Servers: voters}).Error())
	return nodes
}

func establish(t *testing.T, nodes []*Node) (leader *Node) {
	eventually(t, func() (err error) {
		for _, leader = range nodes {
			if _, err = Propose(t.Context(), leader, fsm.Establish, fsm.Header{}, &structs.Cluster{ID: "c", Format: structs.Format2}); err == nil {
				break
			}
		}
		return err
	})
	return leader
}

// startThousands returns once every server has the lease of 10,000 members.
func startThousands(t *testing.T, hold *sync.RWMutex) (nodes []*Node, leader *Node) {
	nodes = startThree(t, hold)
	leader = establish(t, nodes)
	for first := 0; first < 10_000; first += 250 {
		var batch []structs.Member
		for i := first; i < first+250; i++ {
			batch = append(batch, structs.Member{Name: fmt.Sprint("n", i), Status: structs.MemberAlive})
		}
		_, err := Propose(t.Context(), leader, fsm.RecordMembers, fsm.Header{}, &batch)
		testutil.Must(t, err)
	}
	eventually(t, func() error {
		for _, n := range nodes {
			if c := n.settings.load(); c.LeaderLeaseTimeout != 4400*time.Millisecond || (c.HeartbeatTimeout == ElectionTimeout) != (n == leader) {
				return fmt.Errorf("server %s has a lease of %s and a heartbeat timeout of %s", n.cfg.NodeID, c.LeaderLeaseTimeout, c.HeartbeatTimeout)
			}
		}
		return nil
	})
	return nodes, leader
}

func TestTheLeaderOfThousandsOutlastsASlowSpellButNotItsLease(t *testing.T) {
	var hold sync.RWMutex
	nodes, leader := startThousands(t, &hold)
	term := leader.raft.CurrentTerm()
	holdUntil := func(isOver func(*Node) bool) {
		hold.Lock()
		defer hold.Unlock()
		eventually(t, func() error {
			if i := slices.IndexFunc(nodes, func(n *Node) bool { return !isOver(n) }); i >= 0 {
				return fmt.Errorf("server %d is still a %s, after a silence of %s", i, nodes[i].raft.State(), nodes[i].transport.silence())
			}
			return nil
		})
	}
	writeAt := func(n *Node) error {
		_, err := Propose(t.Context(), n, fsm.ApplyKV, fsm.Header{}, &wire.KVOp{Verb: wire.KVSet, Key: "k"})
		return err
	}

	holdUntil(func(n *Node) bool { return n == leader || n.transport.silence() > 4*ElectionTimeout })
	if testutil.Must(t, writeAt(leader)); leader.raft.CurrentTerm() != term {
		t.Fatalf("a slow spell has ended term %d", term)
	}

	holdUntil(func(n *Node) bool { return n != leader || n.raft.State() != raft.Leader })
	eventually(t, func() error {
		if !slices.ContainsFunc(nodes, func(n *Node) bool { return writeAt(n) == nil }) {
			return errors.New("there is no new leader")
		}
		return nil
	})
}

//go:build slow

package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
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
	ctx, stop := context.WithCancel(context.Background())
	for i := range 3 {
		listener, client := testutil.Listen(t), rpc.NewClient(nil)
		mux := rpc.NewMux(listener, listener.Addr().(*net.TCPAddr), nil)
		n, err := New(Config{
			NodeID: fmt.Sprint(i), Listener: heldListener{mux.Listener(rpc.ProtocolRaft), hold}, Dir: t.TempDir(),
			Tuning: DefaultTuning, Client: client, Membership: nobody{}, Logger: slog.New(slog.DiscardHandler),
		})
		testutil.Must(t, err)
		t.Cleanup(func() {
			stop()
			running.Wait()
			client.Close()
			testutil.Must(t, errors.Join(n.raft.Shutdown().Error(), n.storage.Close()))
		})
		running.Go(func() { _ = mux.Serve(ctx) })
		running.Go(func() { n.electEarly(ctx) })
		running.Go(func() { n.followClusterSize(ctx) })
		nodes, voters = append(nodes, n), append(voters, raft.Server{ID: raft.ServerID(n.cfg.NodeID), Address: raft.ServerAddress(listener.Addr().String())})
	}
	testutil.Must(t, nodes[0].raft.BootstrapCluster(raft.Configuration{Servers: voters}).Error())
	return nodes
}

func TestTheLeaderOfThousandsOutlastsASlowSpellAndNoMore(t *testing.T) {
	const members, lease = 10_000, 4400 * time.Millisecond
	var (
		hold   sync.RWMutex
		nodes  = startThree(t, &hold)
		leader *Node
	)
	eventually(t, func() (err error) {
		for _, n := range nodes {
			if _, err = Propose(t.Context(), n, fsm.Establish, fsm.Header{}, &structs.Cluster{ID: "c", Format: structs.Format2}); err == nil {
				leader = n
				break
			}
		}
		return err
	})
	for first := 0; first < members; first += 500 {
		var batch []structs.Member
		for i := first; i < first+500; i++ {
			batch = append(batch, structs.Member{Name: fmt.Sprint("n", i), Status: structs.MemberAlive})
		}
		_, err := Propose(t.Context(), leader, fsm.RecordMembers, fsm.Header{}, &batch)
		testutil.Must(t, err)
	}
	eventually(t, func() error {
		for _, n := range nodes {
			if c := n.settings.load(); c.LeaderLeaseTimeout != lease || (c.HeartbeatTimeout == ElectionTimeout) != (n == leader) {
				return fmt.Errorf("server %s has a lease of %s and a heartbeat timeout of %s", n.cfg.NodeID, c.LeaderLeaseTimeout, c.HeartbeatTimeout)
			}
		}
		return nil
	})

	hold.Lock()
	defer hold.Unlock()
	heldAt, changed := time.Now(), map[*Node]time.Duration{}
	eventually(t, func() error {
		for _, n := range nodes {
			if known, _ := n.raft.LeaderWithID(); known != leader.transport.LocalAddr() && changed[n] == 0 {
				changed[n] = time.Since(heldAt)
			}
		}
		if len(changed) < len(nodes) {
			return errors.New("a server still counts on a leader that nobody answers")
		}
		return nil
	})
	for n, after := range changed {
		if after < lease/2 {
			t.Errorf("server %s gave up on the leader after %s", n.cfg.NodeID, after)
		}
	}
}

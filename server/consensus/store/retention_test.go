package store

import (
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// slowMachine stands for a large state: it takes as long to restore as the test likes.
type slowMachine struct {
	raft.MockFSM
	restores atomic.Int32
	proceed  chan struct{}
}

func (m *slowMachine) Restore(state io.ReadCloser) error {
	m.restores.Add(1)
	<-m.proceed
	return m.MockFSM.Restore(state)
}

func startRaft(t *testing.T, id raft.ServerID, machine raft.FSM) (*raft.Raft, *Store, raft.ServerAddress) {
	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger, conf.TrailingLogs = id, hclog.NewNullLogger(), 2
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = 50*time.Millisecond, 50*time.Millisecond, 50*time.Millisecond
	transport, err := raft.NewTCPTransportWithLogger("127.0.0.1:0", nil, 2, time.Minute, conf.Logger)
	must(t, err)
	s := open(t, t.TempDir())
	r, err := raft.NewRaft(conf, machine, s.Log, s.Votes, s.Snapshots, s.Transport(transport))
	must(t, err)
	t.Cleanup(func() { must(t, r.Shutdown().Error()) })
	return r, s, transport.LocalAddr()
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func TestFollowerNeedsOneSnapshotHoweverFarTheLeaderMoves(t *testing.T) {
	t.Parallel()
	leader, store, address := startRaft(t, "a", &raft.MockFSM{})
	must(t, leader.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "a", Address: address}}}).Error())
	<-leader.LeaderCh()
	writeAndCompact := func() {
		for range 10 {
			must(t, leader.Apply([]byte("x"), 0).Error())
		}
		must(t, leader.Snapshot().Error())
	}
	writeAndCompact()

	machine := &slowMachine{proceed: make(chan struct{})}
	follower, _, address := startRaft(t, "b", machine)
	must(t, leader.AddNonvoter("b", address, 0, 0).Error())
	await(t, "the snapshot to arrive", func() bool { return machine.restores.Load() > 0 })
	for range 3 {
		writeAndCompact()
	}
	close(machine.proceed)
	await(t, "the follower to catch up", func() bool { return follower.AppliedIndex() == leader.LastIndex() })
	if n := machine.restores.Load(); n != 1 {
		t.Errorf("the follower took %d snapshots", n)
	}
	await(t, "the leader to let its old entries go", func() bool {
		writeAndCompact()
		first, _ := store.Log.FirstIndex()
		return first == leader.LastIndex()-1
	})
}

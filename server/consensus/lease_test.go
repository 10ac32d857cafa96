package consensus

import (
	"bytes"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/internal/testutil"
)

// timerLog is raised when the election timer of a server with no peers first fires.
type timerLog dirty.Signal

func (l timerLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("no known peers")) {
		dirty.Signal(l).Raise()
	}
	return len(line), nil
}

func TestTheLeaseOfAServerWithoutADiskOutlastsARest(t *testing.T) {
	listener := testutil.Listen(t)
	n, err := New(Config{NodeID: "s", Listener: listener, Tuning: DefaultTuning, Membership: nobody{}, Logger: slog.New(slog.DiscardHandler)})
	testutil.Must(t, err)
	defer func() { testutil.Must(t, errors.Join(n.raft.Shutdown().Error(), n.storage.Close())) }()
	n.settings.change(n.setTimers)
	testutil.Must(t, n.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "s", Address: raft.ServerAddress(listener.Addr().String())}}}).Error())
	if n.settings.change(n.setTimers); n.settings.load().LeaderLeaseTimeout < 3*restingBeat {
		t.Errorf("once a second server has joined, a lease of %s would end between heartbeats", n.settings.load().LeaderLeaseTimeout)
	}
}

func TestAFollowerThatLosesItsLeaderDoesNotWaitOutTheLease(t *testing.T) {
	listener, timerFired := testutil.Listen(t), make(timerLog, 1)
	n, err := New(Config{NodeID: "s", Listener: listener, Dir: t.TempDir(), Tuning: DefaultTuning, Membership: nobody{}, Logger: slog.New(slog.NewTextHandler(timerFired, nil))})
	testutil.Must(t, err)
	defer func() { testutil.Must(t, errors.Join(n.raft.Shutdown().Error(), n.storage.Close())) }()
	n.settings.change(func(c *raft.Config) { c.HeartbeatTimeout, c.ElectionTimeout = time.Hour, time.Hour })
	n.settings.shortened.Raise()
	<-timerFired // and has been set for the hour
	testutil.Must(t, n.raft.BootstrapCluster(raft.Configuration{Servers: []raft.Server{{ID: "s", Address: raft.ServerAddress(listener.Addr().String())}}}).Error())

	n.settings.change(n.setTimers)
	select {
	case <-n.raft.LeaderCh():
	case <-time.After(30 * time.Second):
		t.Error("it has not stood")
	}
}

package consensus

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestAFollowerStandsOnlyIfMostVotersMissTheLeaderToo(t *testing.T) {
	var other wire.ServerStatus
	handlers, client, listener := rpc.NewServer(), rpc.NewClient(nil), testutil.Listen(t)
	rpc.ServerStatus.Bind(handlers, func(context.Context, *rpc.Request[structs.None]) (wire.ServerStatus, rpc.Meta, error) {
		return other, rpc.Meta{}, nil
	})
	client.UseLocal("other", handlers)
	n, err := New(Config{NodeID: "s", Listener: listener, Dir: t.TempDir(), Tuning: DefaultTuning, Client: client, Membership: nobody{}, Logger: slog.New(slog.DiscardHandler)})
	testutil.Must(t, err)
	defer func() { testutil.Must(t, errors.Join(n.raft.Shutdown().Error(), n.storage.Close())) }()
	voters := []raft.Server{{ID: "s", Address: raft.ServerAddress(listener.Addr().String())}, {ID: "l", Address: "leader"}, {ID: "o", Address: "other"}}
	testutil.Must(t, n.raft.BootstrapCluster(raft.Configuration{Servers: voters}).Error())

	term, long := n.raft.CurrentTerm(), structs.Duration(ElectionTimeout)
	if other = (wire.ServerStatus{Term: term, Silence: long}); n.mostMiss(t.Context(), "leader") {
		t.Error("a server that has never had a heartbeat would stand")
	}
	n.transport.lastBeat.Store(&heartbeat{"leader", time.Now().Add(-time.Hour)})
	for name, c := range map[string]struct {
		other wire.ServerStatus
		want  bool
	}{
		"the other misses it too":        {wire.ServerStatus{Term: term, Silence: long}, true},
		"the other hears it":             {wire.ServerStatus{Term: term, Silence: long / 2}, false},
		"the other is only slow to note": {wire.ServerStatus{Term: term, LastContact: 2 * long}, false},
		"an election has begun":          {wire.ServerStatus{Term: term + 1, Silence: long}, false},
	} {
		if other = c.other; n.mostMiss(t.Context(), "leader") != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

type nobody struct{}

func (nobody) Members() []structs.Member { return nil }
func (nobody) Changed() <-chan struct{}  { return nil }

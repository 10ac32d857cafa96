package consensus

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/consensus/store"
	"github.com/muster-cluster/muster/structs"
)

// Recovery is what a stopped server's storage holds.
type Recovery struct {
	LastIndex uint64
	// Dropped lists the addresses of the other servers in its Raft configuration.
	Dropped []string
}

// Recover makes a stopped server the only one of a new cluster that has all of its
// log, whether or not that was committed. Unless apply is set it changes nothing.
func Recover(dir, nodeID string, apply bool) (_ Recovery, err error) {
	if !store.Exists(dir) {
		return Recovery{}, fmt.Errorf("there is no Raft log in %s; give a server's -data-dir", dir)
	}
	conf := raft.DefaultConfig()
	conf.LocalID, conf.Logger = raft.ServerID(nodeID), libraryLogger(slog.New(slog.DiscardHandler), "raft")
	stored, err := openStorage(dir)
	if err != nil {
		return Recovery{}, err
	}
	defer func() { err = errors.Join(err, stored.Close()) }()

	_, transport := raft.NewInmemTransport("")
	machine := fsm.New()
	peers, err := raft.GetConfiguration(new(*conf), halting{machine}, stored.Log, stored.Votes, stored.Snapshots, transport)
	if err != nil {
		return Recovery{}, fmt.Errorf("read the Raft log in %s: %w", dir, whyNotStarted(machine, err))
	}
	own := slices.IndexFunc(peers.Servers, func(s raft.Server) bool { return s.ID == conf.LocalID })
	if own < 0 {
		return Recovery{}, errors.New("this server was not in Raft when it stopped, so its data may be old; recover another, or restore a snapshot")
	}
	r := Recovery{LastIndex: stored.lastIndex()}
	for _, peer := range slices.Delete(slices.Clone(peers.Servers), own, own+1) {
		r.Dropped = append(r.Dropped, string(peer.Address))
	}
	if !apply {
		return r, nil
	}
	alone := raft.Configuration{Servers: []raft.Server{{ID: conf.LocalID, Address: peers.Servers[own].Address}}}
	return r, raft.RecoverCluster(conf, disowning{fsm.New()}, stored.Log, stored.Votes, stored.Snapshots, transport, alone)
}

// disowning gives the recovered state a new cluster ID and epoch, between the replay of the log and the snapshot of the result.
type disowning struct{ *fsm.FSM }

func (d disowning) Snapshot() (raft.FSMSnapshot, error) {
	d.Disown(uuid.NewString())
	d.BeginEpoch(structs.Now())
	return d.FSM.Snapshot()
}

func (s *storage) lastIndex() uint64 {
	index, _ := s.Log.LastIndex() // the log has been read already
	if snapshots, _ := s.Snapshots.List(); len(snapshots) > 0 {
		index = max(index, snapshots[0].Index)
	}
	return index
}

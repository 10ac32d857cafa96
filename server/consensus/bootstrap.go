package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus/store"
	"github.com/muster-cluster/muster/structs"
)

// bootstrapPause separates attempts, since other servers' views change without an event here.
const bootstrapPause = 100 * time.Millisecond

// bootstrap forms a new cluster once the expected servers have met.
//
// Two clusters must never form. So only the server with the lowest ID acts, and
// only when each server that it sees is in no cluster and sees the same servers.
// Its last look at gossip and the act itself exclude status calls, so a rival
// finds either itself in this server's view or the cluster already formed.
func (n *Node) bootstrap(ctx context.Context) error {
	var lastReason string
	for n.cfg.Expect > 0 && len(n.peers()) == 0 {
		founders := n.liveServers()
		reason := n.whyNotBootstrap(ctx, founders)
		if reason == "" {
			if err := n.formCluster(ctx, founders); err != nil {
				return err
			}
		} else if reason != lastReason {
			n.Log.Info("waiting to form a cluster", "reason", reason)
		}
		if lastReason = reason; !rpc.Sleep(ctx, bootstrapPause) {
			break
		}
	}
	return nil
}

func (n *Node) whyNotBootstrap(ctx context.Context, founders []structs.Member) string {
	for _, m := range founders {
		if m.Server.Expect != 0 && m.Server.Expect != n.cfg.Expect {
			return fmt.Sprintf("server %s has -bootstrap-expect %d and this one has %d; give all the same", m.Name, m.Server.Expect, n.cfg.Expect)
		}
	}
	if len(founders) < n.cfg.Expect {
		return fmt.Sprintf("%d of %d servers have joined", len(founders), n.cfg.Expect)
	}
	for _, m := range founders {
		if m.Server.Expect != 0 && m.ID < n.cfg.NodeID {
			return "server " + m.Name + " will form it"
		}
	}
	for _, m := range founders {
		switch status, err := rpc.ServerStatus.CallAt(ctx, n.cfg.Client, m.ServerAddress(), &structs.None{}); {
		case err != nil:
			return "server " + m.Name + " does not answer at " + m.ServerAddress()
		case len(status.Peers) > 0:
			return "server " + m.Name + " is in a cluster already, whose leader will add this one"
		case !slices.Equal(status.Seen, idsOf(founders)):
			return "server " + m.Name + " has not yet met the same servers"
		}
	}
	return ""
}

func (n *Node) formCluster(ctx context.Context, founders []structs.Member) error {
	n.bootstrapping.Lock()
	defer n.bootstrapping.Unlock()
	if !slices.Equal(idsOf(n.liveServers()), idsOf(founders)) {
		return nil
	}
	var conf raft.Configuration
	for _, m := range founders {
		conf.Servers = append(conf.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.ServerAddress())})
	}
	n.Log.Info("forming a new cluster", "servers", len(founders))
	if err := await(ctx, n.raft.BootstrapCluster(conf)); err != nil && ctx.Err() == nil && !errors.Is(err, raft.ErrRaftShutdown) {
		return fmt.Errorf("form a cluster: %w", err)
	}
	return nil
}

// liveServers returns the servers that gossip shows alive, by ID.
func (n *Node) liveServers() []structs.Member {
	servers := slices.DeleteFunc(n.cfg.Membership.Members(), func(m structs.Member) bool {
		return m.Server == nil || m.Status != structs.MemberAlive
	})
	slices.SortFunc(servers, func(a, b structs.Member) int { return strings.Compare(a.ID, b.ID) })
	return servers
}

func idsOf(members []structs.Member) []string {
	return structs.Each(members, func(m structs.Member) string { return m.ID })
}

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

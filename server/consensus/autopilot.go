package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	autopilot "github.com/hashicorp/raft-autopilot"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

const (
	autopilotEvery = time.Second
	// A new server gets its vote once it has been healthy for stableAfter: in
	// touch within the lease, and at most HealthyLag entries behind.
	stableAfter = 3 * time.Second
	// HealthyLag also bounds what an operator is told is healthy.
	HealthyLag = 4096
	// fewestVoters keeps the clean-up of dead servers from giving up fault tolerance.
	fewestVoters = 3
)

// Autopilot keeps the Raft configuration in step with the recorded members. It adds
// and removes servers; autopilot promotes them and clears away dead ones.
type Autopilot struct {
	*Term
	pilot *autopilot.Autopilot
}

// StartAutopilot must be followed by Stop.
func (t *Term) StartAutopilot() *Autopilot {
	a := &Autopilot{Term: t}
	a.pilot = autopilot.New(t.raft, a, autopilot.WithLogger(libraryLogger(t.Log, "autopilot")),
		autopilot.WithUpdateInterval(autopilotEvery), autopilot.WithReconcileInterval(autopilotEvery))
	a.pilot.Start(t.Ctx)
	return a
}

// Stop returns once it has.
func (a *Autopilot) Stop() { <-a.pilot.Stop() }

// Sync adds the recorded servers that Raft lacks, and removes those that are no members.
func (a *Autopilot) Sync() error {
	known, peers := a.KnownServers(), a.peers()
	var errs []error
	for _, peer := range peers {
		if known[peer.ID] == nil && string(peer.ID) != a.cfg.NodeID {
			errs = append(errs, a.pilot.RemoveServer(peer.ID))
		}
	}
	for _, server := range known {
		isPeer := slices.ContainsFunc(peers, func(p raft.Server) bool { return p.ID == server.ID && p.Address == server.Address })
		if !isPeer && server.NodeStatus == autopilot.NodeAlive {
			errs = append(errs, a.add(server))
		}
	}
	return errors.Join(errs...)
}

// add refuses a server that holds another cluster's log, which Raft would splice into this one's.
func (a *Autopilot) add(server *autopilot.Server) error {
	status, err := rpc.ServerStatus.CallAt(a.Ctx, a.cfg.Client, string(server.Address), &structs.None{})
	if err != nil {
		return fmt.Errorf("add server %s: %w", server.Name, err)
	}
	if ours := a.FSM.State().Cluster().ID; status.ClusterID != "" && status.ClusterID != ours {
		return fmt.Errorf("server %s holds the data of cluster %s, and this is %s; stop it, and empty its data directory if it should join",
			server.Name, status.ClusterID, ours)
	}
	if err := a.vacate(server); err != nil {
		return err
	}
	defer a.moves.begin(server.ID)()
	return a.pilot.AddServer(server)
}

// vacate frees a server's new address, if the peer that had it has moved too. Autopilot would take that one's vote away.
func (a *Autopilot) vacate(server *autopilot.Server) error {
	known, peers := a.KnownServers(), a.peers()
	isPeer := slices.ContainsFunc(peers, func(p raft.Server) bool { return p.ID == server.ID })
	for _, peer := range peers {
		if peer.Address == server.Address && peer.ID != server.ID && known[peer.ID] != nil && (isPeer || known[peer.ID].Address != server.Address) {
			defer a.moves.begin(peer.ID)()
			return await(a.Ctx, a.raft.AddNonvoter(peer.ID, nowhere(peer.ID), 0, enqueueTimeout)) // a voter stays one
		}
	}
	return nil
}

// AutopilotConfig implements autopilot.ApplicationIntegration.
func (a *Autopilot) AutopilotConfig() *autopilot.Config {
	return &autopilot.Config{
		CleanupDeadServers: true, MinQuorum: uint(a.fewest()),
		LastContactThreshold: a.lease(), MaxTrailingLogs: HealthyLag, ServerStabilizationTime: stableAfter,
	}
}

// KnownServers implements autopilot.ApplicationIntegration. It reads the state and
// not gossip, which after a restart would show a server that is down as unknown.
func (a *Autopilot) KnownServers() map[raft.ServerID]*autopilot.Server {
	known := map[raft.ServerID]*autopilot.Server{}
	for _, m := range a.FSM.State().Servers() {
		server := &autopilot.Server{
			ID: raft.ServerID(m.ID), Name: m.Name, Address: raft.ServerAddress(m.ServerAddress()), Version: m.Server.Version,
			NodeStatus: autopilot.NodeAlive, NodeType: autopilot.NodeVoter, IsLeader: m.ID == a.cfg.NodeID,
		}
		if m.Status != structs.MemberAlive {
			server.NodeStatus = autopilot.NodeFailed
		}
		known[server.ID] = server
	}
	return known
}

// FetchServerStats implements autopilot.ApplicationIntegration. It asks no voter, since autopilot uses health only to give a vote.
func (a *Autopilot) FetchServerStats(ctx context.Context, servers map[raft.ServerID]*autopilot.Server) map[raft.ServerID]*autopilot.ServerStats {
	var (
		asking sync.WaitGroup
		mu     sync.Mutex
		stats  = map[raft.ServerID]*autopilot.ServerStats{}
	)
	voting := votersAmong(a.peers())
	for id, server := range servers {
		if slices.ContainsFunc(voting, func(voter raft.Server) bool { return voter.ID == id }) {
			continue
		}
		asking.Go(func() {
			if status, err := rpc.ServerStatus.CallAt(ctx, a.cfg.Client, string(server.Address), &structs.None{}); err == nil {
				mu.Lock()
				defer mu.Unlock()
				stats[id] = &autopilot.ServerStats{LastContact: status.LastContact.Std(), LastTerm: status.Term, LastIndex: status.LastIndex}
			}
		})
	}
	asking.Wait()
	return stats
}

// RemoveFailedServer implements autopilot.ApplicationIntegration. The server loses
// only its vote: it stays a member, since its containers may be running still.
// Gossip's word that it is dead is not enough.
func (a *Autopilot) RemoveFailedServer(server *autopilot.Server) {
	if a.canSpare(server.ID) && !a.Answers(a.Ctx, string(server.Address)) {
		a.Failed("remove dead server "+server.Name, a.pilot.RemoveServer(server.ID))
	}
}

func (a *Autopilot) fewest() int { return max(a.cfg.Expect, fewestVoters) }

// canSpare counts only those that vote now. Autopilot also counts a server that has yet to get its vote.
func (a *Autopilot) canSpare(id raft.ServerID) bool {
	voting := votersAmong(a.peers())
	return len(voting) > a.fewest() || !slices.ContainsFunc(voting, func(peer raft.Server) bool { return peer.ID == id })
}

func votersAmong(peers []raft.Server) []raft.Server {
	return slices.DeleteFunc(slices.Clone(peers), func(peer raft.Server) bool { return peer.Suffrage != raft.Voter })
}

// NotifyState implements autopilot.ApplicationIntegration.
func (*Autopilot) NotifyState(*autopilot.State) {}

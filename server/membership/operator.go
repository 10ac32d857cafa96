package membership

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// probeTimeout is how long a healthy server takes at most to answer, and goes without hearing from its leader.
const probeTimeout = 2 * time.Second

// NamedPeers returns the Raft configuration with what is known of each server, and asks none of them.
func NamedPeers(node *consensus.Node, gossip Gossip) (servers view.ClusterHealth) {
	members, status := gossip.Members(), node.Status()
	for _, recorded := range node.FSM.State().Servers() {
		members = append(members, structs.Member{Name: recorded.Name, ID: recorded.ID, Server: recorded.Server, Status: structs.MemberFailed})
	}
	for _, peer := range status.Peers {
		server := view.ServerHealth{Peer: peer, Name: "(unknown)", Status: structs.MemberFailed, Leader: peer.Address == status.Leader}
		if i := slices.IndexFunc(members, func(m structs.Member) bool { return m.ID == peer.ID && m.Server != nil }); i >= 0 {
			server.Name, server.Status, server.Version = members[i].Name, members[i].Status, members[i].Server.Version
		}
		servers = append(servers, server)
	}
	return servers
}

// Health asks the servers now, since a decision about the quorum must not rest on a second-old view.
func (l *Leader) Health(ctx context.Context) view.ClusterHealth {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	servers, lastIndex := NamedPeers(l.Node, l.Gossip), l.LastIndex()
	var asking sync.WaitGroup
	for i := range servers {
		asking.Go(func() {
			s := &servers[i]
			if status, err := rpc.ServerStatus.CallAt(rpc.WithCredential(ctx, rpc.Credential{}), l.Client, s.Address, &structs.None{}); err == nil {
				s.Answers, s.LastContact, s.LastTerm, s.LastIndex = true, status.LastContact, status.Term, status.LastIndex
				s.Healthy = s.LastTerm == l.Number && s.LastIndex+consensus.HealthyLag >= lastIndex && s.LastContact >= 0 && s.LastContact.Std() <= probeTimeout
			}
		})
	}
	asking.Wait()
	return servers
}

// RemovePeer takes a server that is down out of Raft.
func (l *Leader) RemovePeer(ctx context.Context, named *structs.Named) (none structs.None, _ error) {
	health := l.Health(ctx)
	server, err := health.Find(named.Name)
	if err == nil {
		err = health.CheckRemoval(server)
	}
	switch {
	case err != nil:
		return none, err
	case server.Answers:
		return none, structs.Errorf(structs.Conflict,
			"server %q is running, and would be added again at once; run `muster leave` on it, or stop its agent first", server.Name)
	}
	l.Log.Info("removing a server from Raft", "server", server.Name)
	return none, l.Term.RemovePeer(ctx, server.ID)
}

// MayLeave lets the only server go, since that is how a cluster of one is shut down.
func (l *Leader) MayLeave(ctx context.Context, named *structs.Named) (none structs.None, _ error) {
	health := l.Health(ctx)
	server, notInRaft := health.Find(named.Name)
	if notInRaft != nil || len(health) == 1 {
		return none, nil
	}
	return none, health.CheckRemoval(server)
}

// TransferLeader hands over to the named voter, or to the one that is furthest along.
func (l *Leader) TransferLeader(ctx context.Context, named *structs.Named) (none structs.None, _ error) {
	health := l.Health(ctx)
	successors := slices.DeleteFunc(slices.Clone(health), func(s view.ServerHealth) bool { return !s.Voter || !s.Healthy || s.Leader })
	if named.Name != "" {
		wanted, err := health.Find(named.Name)
		if err != nil || wanted.Leader {
			return none, err
		}
		successors = slices.DeleteFunc(successors, func(s view.ServerHealth) bool { return s.ID != wanted.ID })
	}
	if len(successors) == 0 {
		voters, healthy := health.Voters()
		return none, structs.Errorf(structs.Conflict,
			"only another healthy voter can take over, and %d of %d voters are healthy; see `muster operator autopilot health`", healthy, voters)
	}
	// Success deposes this server, so it must not end the wait: the call would be made again, of the successor.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	if err := l.TransferTo(ctx, successors[0].Peer); err != nil {
		return none, structs.Errorf(structs.Unavailable, "server %q did not take over (%v); try again", successors[0].Name, err)
	}
	return none, nil
}

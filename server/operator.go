package server

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// probeTimeout is how long a healthy server takes at most to answer, and goes without hearing from its leader.
const probeTimeout = 2 * time.Second

func (s *Server) bindOperator() {
	rpc.RaftPeers.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) (view.ClusterHealth, rpc.Meta, error) {
		return s.namedPeers(), rpc.Meta{}, nil
	})
	serveOnLeader(s, rpc.ClusterHealth, func(l *leadership, ctx context.Context, _ *structs.None) (view.ClusterHealth, error) {
		return l.health(ctx), nil
	})
	serveOnLeader(s, rpc.RemovePeer, (*leadership).removePeer)
	serveOnLeader(s, rpc.TransferLeader, (*leadership).transferLeader)
	serveOnLeader(s, rpc.MayLeave, (*leadership).mayLeave)
	s.bindBackups()
}

func (s *Server) namedPeers() (servers view.ClusterHealth) {
	members, status := s.cfg.Membership.Members(), s.status()
	for _, recorded := range s.fsm.State().Members() {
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

// health asks the servers now, since a decision about the quorum must not rest on a second-old view.
func (l *leadership) health(ctx context.Context) view.ClusterHealth {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	servers, lastIndex := l.namedPeers(), l.raft.LastIndex()
	var asking sync.WaitGroup
	for i := range servers {
		asking.Go(func() {
			s := &servers[i]
			if status, err := rpc.ServerStatus.CallAt(rpc.WithCredential(ctx, rpc.Credential{}), l.cfg.Client, s.Address, &structs.None{}); err == nil {
				s.Answers, s.LastContact, s.LastTerm, s.LastIndex = true, status.LastContact, status.Term, status.LastIndex
				s.Healthy = s.LastTerm == l.term && s.LastIndex+healthyLag >= lastIndex && s.LastContact >= 0 && s.LastContact.Std() <= probeTimeout
			}
		})
	}
	asking.Wait()
	return servers
}

func (l *leadership) removePeer(ctx context.Context, named *structs.Named) (none structs.None, _ error) {
	health := l.health(ctx)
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
	l.log.Info("removing a server from Raft", "server", server.Name)
	return none, await(ctx, l.raft.RemoveServer(raft.ServerID(server.ID), 0, enqueueTimeout))
}

// mayLeave lets the only server go, since that is how a cluster of one is shut down.
func (l *leadership) mayLeave(ctx context.Context, named *structs.Named) (none structs.None, _ error) {
	health := l.health(ctx)
	server, notInRaft := health.Find(named.Name)
	if notInRaft != nil || len(health) == 1 {
		return none, nil
	}
	return none, health.CheckRemoval(server)
}

// transferLeader hands over to the named voter, or to the one that is furthest along.
func (l *leadership) transferLeader(ctx context.Context, named *structs.Named) (none structs.None, _ error) {
	health := l.health(ctx)
	heirs := slices.DeleteFunc(slices.Clone(health), func(s view.ServerHealth) bool { return !s.Voter || !s.Healthy || s.Leader })
	if named.Name != "" {
		wanted, err := health.Find(named.Name)
		if err != nil || wanted.Leader {
			return none, err
		}
		heirs = slices.DeleteFunc(heirs, func(s view.ServerHealth) bool { return s.ID != wanted.ID })
	}
	if len(heirs) == 0 {
		voters, healthy := health.Voters()
		return none, structs.Errorf(structs.Conflict,
			"only another healthy voter can take over, and %d of %d voters are healthy; see `muster operator autopilot health`", healthy, voters)
	}
	// Success deposes this server, so it must not end the wait: the call would be made again, of the heir.
	transfer := l.raft.LeadershipTransferToServer(raft.ServerID(heirs[0].ID), raft.ServerAddress(heirs[0].Address))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	if err := await(ctx, transfer); err != nil {
		return none, structs.Errorf(structs.Unavailable, "server %q did not take over (%v); try again", heirs[0].Name, err)
	}
	return none, nil
}

// CaughtUp reports whether this server has been as new as a leader since it started.
func (s *Server) CaughtUp() bool { return s.caughtUp.Load() }

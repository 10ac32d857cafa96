package server

import (
	"context"
	"net/netip"
	"reflect"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var errNoKeys = structs.Errorf(structs.Conflict, "this cluster has no keys, so it cannot keep a node out; `muster force-leave` forgets a failed one")

func (s *Server) bindKeys() {
	if s.cfg.Keys != nil {
		s.handlers.SetOrigins(s.originOf)
	}
	rpc.Enrol.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[structs.Member], send func([]byte) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *leadership) error { return l.keepEnrolled(ctx, req.Body, send) })
	})
	serveOnLeader(s, rpc.Depart, (*leadership).depart)
	serveOnLeader(s, rpc.RemoveNode, (*leadership).removeNode)
}

// originOf believes a server's name without an enrolment, since servers call each other before there is a log.
func (s *Server) originOf(p keys.Peer) (rpc.Origin, error) {
	switch e := s.fsm.State().Enrolment(p.Name); {
	case p.Key != "" && !e.Bars(p.Key) && (p.Server || e.Binds(p.Key)):
		return rpc.Origin{Node: p.Name, Server: p.Server}, nil
	case s.leadership() == nil:
		return rpc.Origin{}, s.redirect() // this server may be behind
	}
	return rpc.Origin{}, structs.Errorf(structs.Denied, "Permission denied: node %q is not enrolled in the cluster; see its agent's log", p.Name)
}

// dropRemoved ends the calls and streams that removed nodes have open here.
func (s *Server) dropRemoved(ctx context.Context) {
	for s.cfg.Keys != nil && ctx.Err() == nil {
		changed, done := s.fsm.Watch(fsm.AllEnrolments)
		state := s.fsm.State()
		s.cfg.Keys.Disconnect(func(p keys.Peer) bool { return state.Enrolment(p.Name).Bars(p.Key) })
		select {
		case <-changed:
		case <-ctx.Done():
		}
		done()
	}
}

func (l *leadership) keepEnrolled(ctx context.Context, self *structs.Member, send func([]byte) error) error {
	if l.cfg.Keys == nil {
		return errNoKeys
	}
	caller := rpc.PeerOf(ctx)
	e, err := enrolmentOf(caller, self)
	if err != nil {
		return err
	}
	for {
		if err := l.enrol(ctx, e); err != nil {
			return err
		}
		var certificate []byte
		if !caller.Server {
			if certificate, err = l.cfg.Keys.Certify(caller); err != nil {
				return err
			}
		}
		if err := send(certificate); err != nil {
			return err
		}
		if !rpc.Sleep(ctx, keys.RenewEvery) {
			return ctx.Err()
		}
	}
}

func enrolmentOf(caller keys.Peer, self *structs.Member) (*structs.Enrolment, error) {
	_, badAddress := netip.ParseAddr(self.Address)
	switch {
	case self.Name != caller.Name:
		return nil, structs.Errorf(structs.Denied, "node %q cannot enrol as %q", caller.Name, self.Name)
	case self.Server != nil && !caller.Server:
		return nil, structs.Errorf(structs.Denied, "node %q cannot be a server without server.key", caller.Name)
	case uuid.Validate(self.ID) != nil || badAddress != nil:
		return nil, structs.Errorf(structs.Invalid, "node %q needs a UUID and an IP address to enrol", caller.Name)
	}
	m := structs.Member{Name: self.Name, ID: self.ID, Address: self.Address, Datacenter: self.Datacenter, Server: self.Server}
	return &structs.Enrolment{Member: m, Key: caller.Key}, structs.ValidateName("node", m.Name)
}

// enrol writes only what is new, since every node enrols again with each leader.
func (l *leadership) enrol(ctx context.Context, e *structs.Enrolment) error {
	state := l.fsm.State()
	if err := state.MayEnrol(e); err != nil {
		return err
	}
	if stored := state.Enrolment(e.Member.Name); stored.Binds(e.Key) && !stored.Leaving && reflect.DeepEqual(stored.Member, e.Member) {
		return nil
	}
	_, err := decide(ctx, l, fsm.Enrol, e)
	return err
}

func (l *leadership) depart(ctx context.Context, node *structs.Named) (structs.None, error) {
	return decide(ctx, l, fsm.Depart, node)
}

// removeNode spares a running server, whose vote the quorum may need.
func (l *leadership) removeNode(ctx context.Context, removal *wire.NodeRemoval) (structs.None, error) {
	if l.cfg.Keys == nil {
		return structs.None{}, errNoKeys
	}
	if m := l.fsm.State().Member(removal.Node); m != nil && m.Server != nil && l.answers(ctx, m.ServerAddress()) {
		return structs.None{}, structs.Errorf(structs.Conflict, "server %q is running; run `muster leave` on it, or stop its agent first", m.Name)
	}
	if _, err := decide(ctx, l, fsm.RemoveNode, removal); err != nil {
		return structs.None{}, err
	}
	l.log.Info("removed a node for good", "node", removal.Node)
	return structs.None{}, l.cfg.Membership.ForceLeave(removal.Node)
}

func (s *Server) answers(ctx context.Context, address string) bool {
	_, err := rpc.ServerStatus.CallAt(ctx, s.cfg.Client, address, &structs.None{})
	return err == nil
}

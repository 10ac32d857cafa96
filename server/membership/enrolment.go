package membership

import (
	"context"
	"net/netip"
	"reflect"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

var errNoKeys = structs.Errorf(structs.Conflict, "this cluster has no keys, so it cannot keep a node out; `muster force-leave` forgets a failed one")

// DropRemoved ends the calls and streams that removed nodes have open here.
func DropRemoved(ctx context.Context, machine *fsm.FSM, identity *keys.Identity) {
	for identity != nil && ctx.Err() == nil {
		changed, done := machine.Watch(fsm.AllEnrolments)
		state := machine.State()
		identity.Disconnect(func(p keys.Peer) bool { return state.Enrolment(p.Name).Bars(p.Key) })
		select {
		case <-changed:
		case <-ctx.Done():
		}
		done()
	}
}

// KeepEnrolled enrols the caller, and sends it a new certificate now and then.
func (l *Leader) KeepEnrolled(ctx context.Context, self *structs.Member, send func([]byte) error) error {
	if l.Keys == nil {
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
			if certificate, err = l.Keys.Certify(caller); err != nil {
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
func (l *Leader) enrol(ctx context.Context, e *structs.Enrolment) error {
	state := l.FSM.State()
	if err := state.MayEnrol(e); err != nil {
		return err
	}
	if stored := state.Enrolment(e.Member.Name); stored.Binds(e.Key) && !stored.Leaving && reflect.DeepEqual(stored.Member, e.Member) {
		return nil
	}
	_, err := consensus.Decide(ctx, l.Term, fsm.Enrol, e)
	return err
}

// Depart records that a node means to leave, so that gossip is believed when it says so.
func (l *Leader) Depart(ctx context.Context, node *structs.Named) (structs.None, error) {
	return consensus.Decide(ctx, l.Term, fsm.Depart, node)
}

// RemoveNode spares a running server, whose vote the quorum may need.
func (l *Leader) RemoveNode(ctx context.Context, removal *wire.NodeRemoval) (structs.None, error) {
	if l.Keys == nil {
		return structs.None{}, errNoKeys
	}
	if m := l.FSM.State().Member(removal.Node); m != nil && m.Server != nil && l.Answers(ctx, m.ServerAddress()) {
		return structs.None{}, structs.Errorf(structs.Conflict, "server %q is running; run `muster leave` on it, or stop its agent first", m.Name)
	}
	if _, err := consensus.Decide(ctx, l.Term, fsm.RemoveNode, removal); err != nil {
		return structs.None{}, err
	}
	l.Log.Info("removed a node for good", "node", removal.Node)
	return structs.None{}, l.Gossip.ForceLeave(removal.Node)
}

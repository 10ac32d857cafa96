package endpoints

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// agentsNode is the node of a live agent, which puts back whatever another caller writes there.
// Its methods refuse such a write, and cut one that may stand down to what will stand.
type agentsNode struct {
	*structs.Node
	state *fsm.State
}

// agentsNodeOf returns nil for a node without an agent, or whose agent has failed.
func agentsNodeOf(state *fsm.State, name string) *agentsNode {
	if member, node := state.Member(name), state.Node(name); member != nil && member.Status == structs.MemberAlive && node != nil {
		return &agentsNode{node, state}
	}
	return nil
}

func (n *agentsNode) refuse(what, instead string) error {
	return structs.Errorf(structs.Conflict, "node %q has a live agent, which would undo %s; %s", n.Node.Node, what, instead)
}

func admitRegistration(state *fsm.State, r *wire.Registration) error {
	n := agentsNodeOf(state, r.Node.Node)
	if !r.SkipNodeUpdate || state.Node(r.Node.Node) == nil {
		if err := admitNode(state, &r.Node); err != nil {
			return err
		}
	}
	if n == nil {
		return nil
	}
	err := n.admitService(r.Service)
	for _, check := range r.Checks {
		err = cmp.Or(err, n.admitCheck(check))
	}
	return err
}

// admitNode fills in what a caller leaves out of an agent's node.
func admitNode(state *fsm.State, given *structs.Node) error {
	if renamed := state.NodeByID(given.ID); given.ID != "" && renamed != nil && structs.Fold(renamed.Node) != structs.Fold(given.Node) {
		if n := agentsNodeOf(state, renamed.Node); n != nil {
			return n.refuse("a new name for its ID", "leave the ID out")
		}
	}
	n := agentsNodeOf(state, given.Node)
	switch {
	case n == nil:
		return nil
	case given.Address != "" && given.Address != n.Address:
		return n.refuse("a change of its address from "+n.Address, "give the address to the service, or use a node name that has no agent")
	case !n.HasMeta(given.Meta) || !holdsAll(n.TaggedAddresses, given.TaggedAddresses):
		return n.refuse("a change of its metadata or tagged addresses", "set node_meta in that agent's config, and call PUT /v1/agent/reload")
	}
	given.Address, given.Meta, given.TaggedAddresses = n.Address, n.Meta, n.TaggedAddresses
	return nil
}

func holdsAll[V comparable](whole, part map[string]V) bool {
	merged := map[string]V{}
	maps.Copy(merged, whole)
	maps.Copy(merged, part)
	return maps.Equal(merged, whole)
}

// admitService lets by a tag override, and a repeat of what is listed. Either may leave out the other fields.
func (n *agentsNode) admitService(given *structs.NodeService) error {
	if given == nil {
		return nil
	}
	const instead = "call PUT /v1/agent/service/register on that agent, or use a node name that has no agent"
	switch listed := n.state.Service(n.Node.Node, given.ID); {
	case listed == nil:
		return n.refuse("the new service "+given.ID, instead)
	case listed.Owner == structs.OwnedByContainer: // the state machine names the fleet
	case !restates(given, listed):
		return n.refuse("this change of service "+given.ID, instead)
	case !listed.EnableTagOverride && !slices.Equal(given.Tags, listed.Tags):
		return n.refuse("new tags for service "+given.ID, "call PUT /v1/agent/service/register on that agent, with the tags or with EnableTagOverride")
	default:
		kept := *listed
		kept.Tags, kept.RaftIndex = given.Tags, given.RaftIndex
		*given = kept
	}
	return nil
}

// restates reports whether each field that is given, but the tags, is as it is listed.
func restates(given, listed *structs.NodeService) bool {
	return given.Service == listed.Service && unsetOr(given.Kind, listed.Kind) && unsetOr(given.Address, listed.Address) &&
		unsetOr(given.Port, listed.Port) && unsetOr(given.SocketPath, listed.SocketPath) && unsetOr(given.Connect, listed.Connect) &&
		unsetOr(given.EnableTagOverride, listed.EnableTagOverride) && unsetOr(given.Locality, listed.Locality) &&
		(given.Weights == structs.DefaultWeights || given.Weights == listed.Weights) &&
		holdsAll(listed.Meta, given.Meta) && holdsAll(listed.TaggedAddresses, given.TaggedAddresses) &&
		(len(given.Ports) == 0 || slices.Equal(given.Ports, listed.Ports)) && (given.Proxy == nil || sameProxy(given.Proxy, listed.Proxy))
}

func unsetOr[T comparable](given, listed T) bool { return cmp.Or(given, listed) == listed }

func sameProxy(a, b *structs.Proxy) bool {
	first, errA := structs.Stored.Marshal(a)
	second, errB := structs.Stored.Marshal(b)
	return errA == nil && errB == nil && slices.Equal(first, second)
}

func (n *agentsNode) admitCheck(given *structs.HealthCheck) error {
	switch listed := n.state.Check(n.Node.Node, given.CheckID); {
	case listed == nil:
		return n.refuse("the new check "+given.CheckID, "call PUT /v1/agent/check/register on that agent, or use a node name that has no agent")
	case listed.Owner == structs.OwnedByContainer:
	case given.Status != listed.Status || given.Definition != nil || !unsetOr(given.Name, listed.Name) || !unsetOr(given.Notes, listed.Notes) ||
		!unsetOr(given.Output, listed.Output) || !unsetOr(given.ServiceID, listed.ServiceID):
		return n.refuse("this change of check "+given.CheckID, "on that agent, call PUT /v1/agent/check/update/ID, check/register or maintenance")
	default:
		kept := *listed
		kept.RaftIndex = given.RaftIndex
		*given = kept
	}
	return nil
}

func admitDeregistration(state *fsm.State, d *wire.Deregistration) error {
	service, check := state.Service(d.Node, d.ServiceID), state.Check(d.Node, d.CheckID)
	switch n := agentsNodeOf(state, d.Node); {
	case d.ServiceID != "" && check != nil && check.ServiceID != d.ServiceID:
		return structs.Errorf(structs.Invalid, "check %q is not one of service %q, so it would stay; deregister each by itself", d.CheckID, d.ServiceID)
	case n == nil:
	case d.ServiceID == "" && d.CheckID == "", service != nil && service.Owner == structs.OwnedByLeader, check != nil && check.Owner == structs.OwnedByLeader:
		return n.refuse("the removal", "call PUT /v1/agent/leave on that agent, or stop it and wait until `muster members` shows it failed")
	case service != nil && service.Owner == structs.OwnedByAgent:
		return n.refuse("the removal of service "+d.ServiceID, "call PUT /v1/agent/service/deregister/"+d.ServiceID+" on that agent")
	case check != nil && check.Owner == structs.OwnedByAgent:
		return n.refuse("the removal of check "+d.CheckID, "call PUT /v1/agent/check/deregister/"+d.CheckID+" on that agent")
	}
	return nil
}

// admitTxn lists the operations that an agent would undo.
func admitTxn(state *fsm.State, txn *wire.Txn) (refused []wire.TxnError) {
	for i, op := range txn.Ops {
		if err := admitOp(state, op); err != nil {
			refused = append(refused, wire.TxnError{OpIndex: i, What: err.Error()})
		}
	}
	return refused
}

func admitOp(state *fsm.State, op wire.TxnOp) error {
	switch {
	case op.KV != nil || !op.Verb().Writes():
		return nil
	case op.Node != nil && op.Node.Stores():
		return admitNode(state, &op.Node.Record)
	case op.Node != nil:
		return admitDeregistration(state, &wire.Deregistration{Node: op.Node.Record.Node})
	case op.Service != nil:
		service := &op.Service.Record
		if op.Service.Stores() {
			return admitRegistration(state, &wire.Registration{Node: structs.Node{Node: service.Node}, SkipNodeUpdate: true, Service: service})
		}
		return admitDeregistration(state, &wire.Deregistration{Node: service.Node, ServiceID: service.ID})
	}
	check := &op.Check.Record
	if op.Check.Stores() {
		return admitRegistration(state, &wire.Registration{Node: structs.Node{Node: check.Node}, SkipNodeUpdate: true, Checks: []*structs.HealthCheck{check}})
	}
	return admitDeregistration(state, &wire.Deregistration{Node: check.Node, CheckID: check.CheckID})
}

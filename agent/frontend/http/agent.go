package httpapi

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/agent/gossip"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

var _ = declare(
	route{"GET /v1/agent/members?filter&wan&segment", onAnyNode, agentMembers},
	route{"PUT /v1/agent/join/{address...}?wan", onAgent(acl.Write), agentJoin},
	route{"PUT /v1/agent/leave", onAgent(acl.Write), agentLeave},
	route{"PUT /v1/agent/reload", onAgent(acl.Write), agentReload},
	route{"PUT /v1/agent/force-leave/{node...}?prune&wan", onCluster(acl.Write), agentForceLeave},
)

// refuseWAN is for the routes that Consul also has for its pool of datacenters.
func (c *call) refuseWAN() {
	if c.boolean("wan") {
		c.refuse("muster serves one datacenter, and has no WAN pool; leave ?wan out")
	}
}

func agentMembers(c *call) error {
	c.refuseWAN()
	c.oneOf("segment", "_all")
	keep := filterOf[serf.Member](c)
	rights, err := c.rights()
	if err := cmp.Or(c.err, err); err != nil {
		return err
	}
	members, err := keep.Select(slices.DeleteFunc(c.Pool.Details(), func(m serf.Member) bool { return !rights.Allows(acl.Node, m.Name, acl.Read) }))
	if err != nil {
		return err
	}
	return answer(c, members)
}

func agentJoin(c *call) error {
	address := c.required("address")
	if c.refuseWAN(); c.err != nil {
		return c.err
	}
	err := c.Pool.Join(address)
	if _, refused := errors.AsType[*gossip.Refusal](err); refused {
		return structs.Errorf(structs.Conflict, "%v", err)
	}
	return err
}

func agentLeave(c *call) error { return c.Leave(c.ctx) }

// agentForceLeave tells gossip first, so that it has an effect even while there is no leader.
func agentForceLeave(c *call) error {
	node, prune := c.required("node"), c.boolean("prune")
	if c.refuseWAN(); c.err != nil {
		return c.err
	}
	if err := c.Pool.ForceLeave(node); err != nil {
		return err
	}
	if _, err := rpc.ForgetMember.Call(c.ctx, c.Client, &structs.Named{Name: node}); err != nil || !prune {
		return err
	}
	return c.Pool.Prune(node)
}

func agentReload(c *call) error { return c.Reload(c.ctx) }

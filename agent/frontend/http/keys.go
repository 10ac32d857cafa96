package httpapi

import (
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"PUT /v1/agent/reload", onAgent(acl.Write), agentReload},
	route{"DELETE /v1/operator/node/{node...}?free-name", byServers, removeNode},
)

func agentReload(c *call) error { return c.Reload(c.ctx) }

func removeNode(c *call) error {
	removal := &wire.NodeRemoval{Node: c.required("node"), FreeName: c.boolean("free-name")}
	if c.refuseBody(); c.err != nil {
		return c.err
	}
	_, err := rpc.RemoveNode.Call(c.ctx, c.Client, removal)
	return err
}

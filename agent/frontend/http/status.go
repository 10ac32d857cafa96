package httpapi

import (
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(
	route{"GET /v1/status/leader", byServers, statusLeader},
	route{"GET /v1/status/peers", byServers, statusPeers},
)

func statusLeader(c *call) error {
	status, err := rpc.ServerStatus.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	return answer(c, status.Leader)
}

func statusPeers(c *call) error {
	status, err := rpc.ServerStatus.Call(c.ctx, c.Client, &structs.None{})
	if err != nil {
		return err
	}
	return answer(c, each(status.Peers, func(peer structs.Peer) string { return peer.Address }))
}

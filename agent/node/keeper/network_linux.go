package keeper

import (
	"fmt"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/proxy"
)

// connect is called outside the loop. Once it returns, the container's calls to its upstreams have a listener.
func (k *keeper) connect(id string, private *network.Network) error {
	if err := k.networks.Connect(private); err != nil || private.Spec().Mesh == nil {
		return err
	}
	if err := k.proxy.Set(proxy.EntryOf(id, private)); err != nil {
		return fmt.Errorf("join the mesh: %w", err)
	}
	return nil
}

// disconnect is called outside the loop.
func (k *keeper) disconnect(id string, private *network.Network) error {
	if private.Spec().Mesh != nil {
		k.proxy.Remove(proxy.EntryOf(id, private).Key)
	}
	return k.networks.Disconnect(private)
}

func (k *keeper) resumeNetwork(c *container) {
	if c.Network == nil {
		return
	}
	var err error
	if c.network, err = network.Open(c.Network, c.Process.PID); err == nil {
		if err = k.networks.Resume(c.network); c.Network.Mesh != nil {
			k.proxy.SetLater(proxy.EntryOf(c.Identity.ID, c.network))
		}
	}
	if err != nil {
		k.log.Error("a container has lost its network", "container", c.Identity.ID, "error", err)
	}
}

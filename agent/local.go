package agent

import (
	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/local"
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// startLocal keeps the agent's own services and checks, and the catalog in step with them.
func (a *agent) startLocal(work *stage) (err error) {
	cfg := local.Config{
		Node:   structs.Node{ID: a.dir.NodeID, Node: a.cfg.NodeName, TaggedAddresses: fsm.AgentAddresses(a.cfg.Advertise.String())},
		Policy: a.cfg.LocalPolicy, Client: a.client, Logger: a.log,
	}
	if a.cfg.DataDir != "" {
		cfg.Dir = a.dir.Path("local")
	}
	if a.local, err = local.Open(cfg, a.cfg.Definitions, a.cfg.NodeMeta); err != nil {
		return err
	}
	work.start(a.local.Run)
	work.start(a.local.Sync)
	return nil
}

func (a *agent) reloadLocal(cfg *config.Config) error {
	return a.local.Reload(cfg.Definitions, cfg.NodeMeta)
}

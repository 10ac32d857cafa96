package agent

import (
	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/local"
)

// startLocal keeps the agent's own services and checks, and the catalog in step with them.
func (a *agent) startLocal(*stage) error {
	a.local = &local.State{}
	return nil
}

func (a *agent) reloadLocal(*config.Config) error { return nil }

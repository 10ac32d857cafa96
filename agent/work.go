package agent

import (
	"github.com/muster-cluster/muster/agent/node/runner"
	"github.com/muster-cluster/muster/structs"
)

func (a *agent) startWork(work *stage) {
	if !*a.cfg.Work {
		return
	}
	a.runner = runner.New(runner.Config{
		Node: a.cfg.NodeName, Dir: a.dir.Path("work"), Ephemeral: a.cfg.Dev, Client: a.client, Logger: a.log, Adapt: a.adaptHadoop(),
		UIDs: a.cfg.UIDs, Env: a.cfg.PassEnv, Runtime: a.cfg.Runtime, MinFreeDisk: a.cfg.MinFreeDisk, CacheSize: a.cfg.CacheSize,
		Fingerprint: structs.Fingerprint{
			Address: a.cfg.Advertise.String(), Capacity: a.cfg.Capacity, PortRange: a.cfg.PortRange, Meta: a.cfg.NodeMeta, Counted: a.cfg.Counted,
			Allows: a.cfg.Allows, PublicAddress: a.cfg.PublicAddress,
		},
	})
	work.start(a.runner.Run)
}

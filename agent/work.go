package agent

import (
	"context"
	"net"
	"net/netip"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/local"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/runner"
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func (a *agent) startWork(work *stage) {
	if !*a.cfg.Work {
		return
	}
	a.runner = runner.New(runner.Config{
		Node: a.cfg.NodeName, Dir: a.dir.Path("work"), Ephemeral: a.cfg.Dev, Client: a.client, Logger: a.log, Adapt: a.adaptHadoop(),
		Network: a.networkOfNode(), Registries: a.cfg.Registries, Bind: a.cfg.Bind, Keys: a.keys, CDIDirs: a.cfg.CDIDirs,
		UIDs: a.cfg.UIDs, SubIDs: a.cfg.SubIDs, Env: a.cfg.PassEnv, Runtime: a.cfg.Runtime, MinFreeDisk: a.cfg.MinFreeDisk, CacheSize: a.cfg.CacheSize,
		Fingerprint: structs.Fingerprint{
			Address: a.cfg.Advertise.String(), Capacity: a.cfg.Capacity, PortRange: a.cfg.PortRange, Meta: a.cfg.NodeMeta, Counted: a.cfg.Counted, Devices: a.cfg.Devices,
			Allows: a.cfg.Allows, PublicAddress: a.cfg.PublicAddress,
		},
	})
	work.start(a.runner.Run)
}

// networkOfNode includes where containers find this agent, which is how a master finds the cluster.
func (a *agent) networkOfNode() network.Node {
	first := func(listeners []net.Listener) string {
		if len(listeners) == 0 {
			return ""
		}
		address := listeners[0].Addr().(*net.TCPAddr).AddrPort()
		if address.Addr().IsUnspecified() {
			address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
		}
		return address.String()
	}
	agent := network.Agent{
		HTTP: first(a.listeners.http), GRPC: first(a.listeners.grpc), Domains: strings.Fields(a.cfg.Domain + " " + a.cfg.DNS.AltDomain),
		DNS: first(structs.Each(a.listeners.dns, func(l dualListener) net.Listener { return l.tcp })),
	}
	return network.Node{Address: a.cfg.Advertise, Range: a.cfg.NetworkRange, Blocked: a.cfg.Blocked, Ports: a.cfg.PortRange, Agent: agent}
}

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
	if err := a.local.Reload(cfg.Definitions, cfg.NodeMeta); err != nil {
		return err
	}
	if a.runner != nil {
		a.runner.SetMeta(cfg.NodeMeta)
	}
	return nil
}

// metrics returns those that name work and nodes. They are apart from the process's own, since each caller sees only some.
func (a *agent) metrics(perContainer bool) (all []prometheus.Metric) {
	if a.server != nil {
		all = a.server.WorkMetrics()
	}
	if a.runner != nil {
		all = append(all, a.runner.Metrics(perContainer)...)
	}
	return all
}

func (a *agent) ownLogs(ctx context.Context, q wire.LogQuery) (wire.LogChunk, bool) {
	if a.runner == nil {
		return wire.LogChunk{}, false
	}
	return a.runner.OwnLogs(ctx, q)
}

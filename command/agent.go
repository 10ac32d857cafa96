package command

import (
	"github.com/muster-cluster/muster/agent"
	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/proxy"
)

var _ = declare(sectionStart,
	command{
		name: "agent", summary: "Run the agent that every machine of a cluster has", setup: runAgent,
		examples: []string{"muster agent -dev", "muster agent -server -bootstrap-expect 3 -bind 10.0.0.1 -retry-join 10.0.0.2 -key-file server.key -data-dir data"},
	},
	command{name: "keeper", setup: runKeeper},
	command{name: proxy.Command, setup: runProxy},
)

func runAgent(in *invocation) action {
	source := config.Flags(in.flags)
	return in.parse(0, 0, func() error {
		cfg, err := source.Load()
		if err != nil {
			return err
		}
		in.catchInterrupt()
		return agent.Run(in.ctx, cfg, in.stderr)
	})
}

func runKeeper(in *invocation) action {
	return func() error { return keeper.Main(in.args) }
}

func runProxy(in *invocation) action {
	return func() error { return proxy.Main(in.args) }
}

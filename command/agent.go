package command

import (
	"log/slog"

	"github.com/muster-cluster/muster/agent"
	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/agent/keeper"
)

var _ = declare(sectionStart,
	command{name: "agent", summary: "Run the agent that every machine of a cluster has", run: runAgent},
	command{name: "keeper", run: runKeeper},
)

func runAgent(in *invocation) error {
	load := config.Flags(in.flags)
	if err := in.parse(0, 0); err != nil {
		return err
	}
	cfg, err := load()
	if err != nil {
		return err
	}
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(in.stderr, options)
	if cfg.LogJSON {
		handler = slog.NewJSONHandler(in.stderr, options)
	}
	in.catchInterrupt()
	return agent.Run(in.ctx, cfg, slog.New(handler))
}

func runKeeper(in *invocation) error { return keeper.Main(in.args) }

package agent

import (
	"io"
	"log/slog"

	"google.golang.org/grpc/grpclog"

	"github.com/muster-cluster/muster/agent/config"
)

func (a *agent) startLogging(to io.Writer) {
	options := &slog.HandlerOptions{Level: &a.logLevel}
	if a.log = slog.New(slog.NewTextHandler(to, options)); a.cfg.LogJSON {
		a.log = slog.New(slog.NewJSONHandler(to, options))
	}
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, slog.NewLogLogger(a.log.With("part", "grpc").Handler(), slog.LevelError).Writer()))
	a.applyLogging(a.cfg)
}

func (a *agent) applyLogging(cfg *config.Config) {
	a.logLevel.Set(cfg.LogLevel)
	for _, warning := range cfg.Warnings {
		a.log.Warn(warning)
	}
}

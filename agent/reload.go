package agent

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc/grpclog"

	"github.com/muster-cluster/muster/agent/config"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// auditTimeout is short, since a reload must work without servers, and may be what brings them back.
const auditTimeout = 2 * time.Second

// reload takes up whatever can change while the agent runs. A file that is wrong changes nothing.
func (a *agent) reload(ctx context.Context, bySignal bool) (needRestart []string, err error) {
	a.reloading.Lock()
	needRestart, err = a.takeUpFiles(ctx)
	a.reloading.Unlock()
	if err != nil {
		a.log.Error("could not reload", "error", err)
	} else {
		a.log.Info("reloaded")
	}
	a.auditReload(ctx, &wire.Reload{Node: a.cfg.NodeName, BySignal: bySignal, Failed: err != nil})
	return needRestart, err
}

// auditReload goes on if the caller hangs up, or that would hide a reload.
func (a *agent) auditReload(ctx context.Context, r *wire.Reload) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	if _, err := rpc.Reloaded.Call(ctx, a.client, r); err != nil && !r.Failed {
		a.log.Warn("the reload is not in the audit trail", "error", err)
	}
}

func (a *agent) takeUpFiles(ctx context.Context) (needRestart []string, _ error) {
	cfg, needRestart, err := a.cfg.Reload()
	if err != nil {
		return nil, structs.Errorf(structs.Invalid, "%v", err)
	}
	ring, err := a.changedKeys(ctx)
	if err != nil {
		return nil, err
	}
	// This is the last step that a file can fail, so nothing may change before it.
	if err := a.reloadLocal(cfg); err != nil {
		return nil, err
	}
	if ring != nil {
		if err := a.useKeys(ring); err != nil {
			return nil, err
		}
	}
	a.applyLogging(cfg)
	a.dns.Reload(cfg.DNS)
	a.defaultToken.Store(&cfg.DefaultToken)
	if len(needRestart) > 0 {
		a.log.Warn("these settings have changed, and take effect when the agent restarts", "settings", needRestart)
	}
	return needRestart, nil
}

// catchHangups keeps SIGHUP from ending the process, until release is called.
func catchHangups() (hangups <-chan os.Signal, release func()) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGHUP)
	return caught, func() { signal.Stop(caught) }
}

func (a *agent) reloadAt(ctx context.Context, hangups <-chan os.Signal) error {
	for {
		select {
		case <-hangups:
			_, _ = a.reload(ctx, true) // it logs its own failure
		case <-ctx.Done():
			return nil
		}
	}
}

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

package agent

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster-cluster/muster/structs"
)

// reload takes up whatever can change while the agent runs. A file that is wrong changes nothing.
func (a *agent) reload(ctx context.Context) error {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	if err := a.takeUpFiles(ctx); err != nil {
		a.log.Error("could not reload", "error", err)
		return err
	}
	a.log.Info("reloaded")
	return nil
}

func (a *agent) takeUpFiles(ctx context.Context) error {
	cfg, needRestart, err := a.cfg.Reload()
	if err != nil {
		return structs.Errorf(structs.Invalid, "%v", err)
	}
	ring, err := a.changedKeys(ctx)
	if err != nil {
		return err
	}
	// This is the last step that a file can fail, so nothing may change before it.
	if err := a.reloadLocal(cfg); err != nil {
		return err
	}
	if ring != nil {
		if err := a.useKeys(ring); err != nil {
			return err
		}
	}
	a.applyLogging(cfg)
	a.dns.Reload(cfg.DNS)
	a.defaultToken.Store(&cfg.DefaultToken)
	if len(needRestart) > 0 {
		a.log.Warn("these settings have changed, and take effect when the agent restarts", "settings", needRestart)
	}
	return nil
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
			_ = a.reload(ctx) // it logs its own failure
		case <-ctx.Done():
			return nil
		}
	}
}

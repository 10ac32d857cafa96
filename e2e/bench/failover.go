package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"time"
)

var (
	failoverTime = figure{"From the leader's SIGKILL to the next write", "ms"}
	frozenTime   = figure{"From the leader's SIGSTOP to the next write", "ms"}
)

// failoverRetry keeps a server's own pause between tries out of the figure.
const failoverRetry = 100 * time.Millisecond

func measureFailover(ctx context.Context, b *bench, c *cluster) error {
	// A frozen process's ports stay open, as a failed machine's seem to, so only its silence shows.
	freeze := func(p *process) {
		_ = exec.CommandContext(ctx, "sh", "-c", "kill -STOP $0", fmt.Sprint(p.cmd.Process.Pid)).Run()
	}
	return cmp.Or(timeFailover(ctx, b, c, failoverTime, (*process).kill), timeFailover(ctx, b, c, frozenTime, freeze))
}

func timeFailover(ctx context.Context, b *bench, c *cluster, f figure, fail func(*process)) error {
	// Election timers are random, so this figure takes more samples.
	return b.sampleTimes(3*b.samples, f, c.name, func() (float64, error) {
		leader, err := c.leader(ctx)
		if err != nil {
			return 0, err
		}
		began := time.Now()
		fail(c.servers[leader])
		for c.writeWithin(ctx, leader+1, failoverRetry) != nil && pause(ctx, time.Millisecond) { //nolint:revive // the condition does the work
		}
		took := millisecondsSince(began)
		c.servers[leader].kill()
		if err := c.servers[leader].start(); err != nil {
			return 0, err
		}
		return took, eventually(ctx, func() error { return c.hasRejoined(ctx, leader) })
	})
}

func (c *cluster) writeWithin(ctx context.Context, server int, d time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	_, err := c.ask(ctx, server, http.MethodPut, "/v1/kv/failover", "")
	return err
}

// hasRejoined succeeds once a server's own state has a write that was made after its return.
func (c *cluster) hasRejoined(ctx context.Context, server int) error {
	mark := fmt.Sprint(c.servers[server].self().pid)
	if _, err := c.ask(ctx, server, http.MethodPut, "/v1/kv/rejoined", mark); err != nil {
		return err
	}
	if got, err := c.ask(ctx, server, http.MethodGet, "/v1/kv/rejoined?raw&stale", ""); err != nil || string(got) != mark {
		return fmt.Errorf("server %d is behind: %q, %w", server, got, err)
	}
	return c.formed(ctx)
}

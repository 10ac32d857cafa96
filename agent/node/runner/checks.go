package runner

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/agent/node/probe"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// Until a check first passes, the pause between probes is a small share of the time
// waited so far. Readiness is then seen promptly, and a slow starter is not hammered.
const (
	eagerPause = 10 * time.Millisecond
	eagerShare = 20
)

// beginChecks is called with the lock held. fresh says that the container has only
// just started, so that its gates are known to be closed.
func (r *Runner) beginChecks(ctx context.Context, c *container, fresh bool) {
	ctx, c.stopChecks = context.WithCancel(ctx)
	for _, check := range c.Checks {
		g, p := &gate{check: check, closed: fresh}, probeOf(check, r.cfg.Fingerprint.Address, c.Identity.Lease)
		r.helpers.Go(func() { r.runCheck(ctx, c, g, p) })
	}
}

func probeOf(check structs.Check, host string, lease structs.Lease) probe.Probe {
	address := net.JoinHostPort(host, strconv.Itoa(lease.Port(check.Port)))
	if check.HTTP != "" {
		return probe.HTTP{URL: "http://" + address + check.HTTP, HidePath: true}
	}
	return probe.TCP{Address: address}
}

func (r *Runner) runCheck(ctx context.Context, c *container, g *gate, p probe.Probe) {
	for began := time.Now(); ; {
		result := probe.Run(ctx, p, g.check.Timeout.Std())
		if ctx.Err() != nil {
			return // a probe that was cut short says nothing of the container
		}
		if g.take(result) {
			r.mu.Lock()
			r.noteCheck(c, g.condition)
			r.mu.Unlock()
		}
		if !rpc.Sleep(ctx, g.pause(time.Since(began))) {
			return
		}
	}
}

// noteCheck is called with the lock held.
func (r *Runner) noteCheck(c *container, result structs.Condition) {
	c.conditions = structs.MergeConditions(c.conditions, []structs.Condition{result})
	r.toReport.Add(c.id())
	r.toKeeper.Add(c.id())
}

// gate turns a check's results into a condition.
type gate struct {
	check structs.Check
	// closed is false also while the state is unknown, after the agent has restarted.
	// The gate may be open then, so it takes as many failures to close as an open one.
	closed     bool
	everPassed bool
	failures   int
	condition  structs.Condition
}

// take reports whether the condition has changed. A warning neither opens the gate
// nor closes it: to take out a busy server would only load the others.
func (g *gate) take(result probe.Result) bool {
	if g.failures++; result.Status != structs.Critical {
		g.failures = 0
	}
	next := g.condition
	switch {
	case result.Status == structs.Passing:
		g.closed, g.everPassed = false, true
		next = structs.Condition{Name: g.check.Name, True: true, Message: result.Summary}
		if g.condition.True {
			return false
		}
	case g.closed || g.failures >= g.check.Failures:
		g.closed = true
		next = structs.Condition{Name: g.check.Name, Message: result.Summary}
	}
	changed := next != g.condition
	g.condition = next
	return changed
}

func (g *gate) pause(waited time.Duration) time.Duration {
	if g.everPassed || !g.closed {
		return g.check.Interval.Std()
	}
	return min(max(waited/eagerShare, eagerPause), g.check.Interval.Std())
}

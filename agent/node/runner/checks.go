package runner

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/probe"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Until a check first passes, the pause between probes is a small share of the time
// waited so far. Readiness is then seen promptly, and a slow starter is not hammered.
const (
	eagerPause = 10 * time.Millisecond
	eagerShare = 20
	// eagerCommandPause is longer, since each such probe starts a process.
	eagerCommandPause = 200 * time.Millisecond
)

// beginChecks is called with the lock held. fresh says that the container has only
// just started, so that its gates are known to be closed.
func (r *Runner) beginChecks(ctx context.Context, c *container, fresh bool) {
	ctx, c.stopChecks = context.WithCancel(ctx)
	for _, check := range c.Checks {
		g, p := &gate{check: check, closed: fresh}, r.probeOf(c, check)
		if check.Deletable {
			r.helpers.Go(func() { r.runDeletableCheck(ctx, c, check, p) })
		} else {
			r.helpers.Go(func() { r.runCheck(ctx, c, g, p) })
		}
	}
}

func (r *Runner) probeOf(c *container, check structs.Check) probe.Probe {
	host, port := r.cfg.Fingerprint.Address, c.Identity.Port(check.Port)
	address := net.JoinHostPort(host, strconv.Itoa(port))
	scheme, secure := "http://", (*tls.Config)(nil)
	headers := http.Header{}
	for name, value := range check.Headers {
		headers.Set(name, value)
	}
	if check.TLS { // a certificate would name what the container's callers know it by, and not its address
		scheme, secure = "https://", &tls.Config{InsecureSkipVerify: true, ServerName: (&url.URL{Host: headers.Get("Host")}).Hostname()}
	}
	var dial probe.Dialer
	if slices.ContainsFunc(c.Network.InMesh().Ports, func(m network.Mapping) bool { return m.From == port }) { // from outside, the proxy would answer
		pid, inside := c.Process.PID, c.Network.Inside(port)
		dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return network.DialWithin(ctx, pid, inside) }
	}
	switch {
	case len(check.Command) > 0:
		return commandProbe{r, c, check.Command}
	case check.HTTP != "":
		return probe.HTTP{URL: scheme + address + check.HTTP, Header: headers, TLS: secure, HidePath: true, Dial: dial}
	case check.GRPC:
		return probe.GRPC{Target: strings.TrimSuffix(address+"/"+check.GRPCService, "/"), TLS: secure, Dial: dial}
	case check.UDP:
		bound := probe.Bound{PID: c.Process.PID, Port: c.Network.Inside(port)}
		if c.Network == nil {
			bound.Address, _ = netip.ParseAddr(host) // it is the agent's own
		}
		return bound
	}
	return probe.TCP{Address: address, TLS: secure, Dial: dial}
}

// commandProbe runs a command in the container. What that prints is not kept, since more people may read a check than the container's output.
type commandProbe struct {
	r    *Runner
	c    *container
	argv []string
}

func (p commandProbe) Try(ctx context.Context) probe.Result {
	p.r.mu.Lock()
	record, template := p.c.Record, p.c.template
	p.r.mu.Unlock()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	defer null.Close()                 //nolint:staticcheck // a nil file takes it
	if template == nil || err != nil { // a restarted agent has yet to hear from the leader
		return probe.Result{Status: structs.Warning}
	}
	asProgram := *withInputs(template, record.Inputs)
	asProgram.Entrypoint, asProgram.Command = nil, p.argv
	argv, _ := asProgram.Launch(record.Identity, p.r.nodeEnv(template, record.SDKEnv()))
	if asProgram.NamesProgramBySecret(record.Identity, argv[0]) {
		return probe.Result{Status: structs.Critical, Summary: structs.ErrSecretProgram.Error()}
	}
	command, exit := p.r.besideOf(record.Identity, record, template, argv).start(null, null, null)
	if command != nil {
		exit = new(await(ctx, command, eagerCommandPause))
	}
	result := probe.Result{Status: structs.Critical, Summary: "run " + p.argv[0] + ": "}
	switch {
	case exit.Code == 0:
		result.Status, result.Summary = structs.Passing, result.Summary+"success"
	case ctx.Err() != nil:
		result.Summary += "no answer within the timeout"
	default:
		result.Summary = structs.TrimOutput(result.Summary + exit.String())
	}
	return result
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
		if g.check.RestartAfter != 0 {
			r.judgeHealth(c, g, result)
		}
		if !rpc.Sleep(ctx, g.pause(time.Since(began))) {
			return
		}
	}
}

// runDeletableCheck probes only while the container waits to be removed, and no claim holds it. An earlier
// pass would say nothing of the players who have come since.
func (r *Runner) runDeletableCheck(ctx context.Context, c *container, check structs.Check, p probe.Probe) {
	isDue := func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return c.orders.Drain != nil && c.orders.Claim == nil
	}
	for last := (structs.Condition{}); rpc.Sleep(ctx, check.Interval.Std()); {
		next := structs.Condition{Name: check.Name}
		if isDue() {
			result := probe.Run(ctx, p, check.Timeout.Std())
			next.True, next.Message = result.Status == structs.Passing && isDue(), result.Summary
		}
		if next != last && ctx.Err() == nil {
			last = next
			r.mu.Lock()
			r.noteCheck(c, next)
			r.mu.Unlock()
		}
	}
}

// judgeHealth asks for the replacement of a container whose check has failed for long enough. It takes that back if the check passes before the leader has acted.
func (r *Runner) judgeHealth(c *container, g *gate, result probe.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isStarting := !g.everPassed && !c.wasReady && time.Since(c.Process.StartedAt.Std()) < g.check.StartPeriod.Std()
	isDue := g.isOverdue(result, time.Now()) && !isStarting
	if isDue && c.unfit == nil {
		g.verdict = &wire.Unfit{Unhealthy: true, Reason: fmt.Sprintf("its check %s failed for its restart_after of %s: %s", g.check.Name, g.check.RestartAfter, result.Summary)}
		c.unfit = g.verdict
		r.toReport.Add(c.id())
	} else if !isDue && c.unfit == g.verdict {
		c.unfit = nil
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
	// failingSince is zero unless the last probe failed. verdict is what it has asked of the leader.
	failingSince time.Time
	verdict      *wire.Unfit
}

// isOverdue takes in a result that take has seen, and reports whether the check has failed for its RestartAfter.
func (g *gate) isOverdue(result probe.Result, now time.Time) bool {
	if result.Status != structs.Critical {
		g.failingSince = time.Time{}
		return false
	}
	g.failingSince = cmp.Or(g.failingSince, now)
	return g.closed && now.Sub(g.failingSince) >= g.check.RestartAfter.Std()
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
	least := eagerPause
	if len(g.check.Command) > 0 {
		least = eagerCommandPause
	}
	return min(max(waited/eagerShare, least), g.check.Interval.Std())
}

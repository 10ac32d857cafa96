package local

import (
	"cmp"
	"context"
	"crypto/tls"
	"reflect"
	"strings"
	"time"

	"github.com/muster-cluster/muster/agent/node/probe"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
)

// minCriticalTime is the least DeregisterCriticalServiceAfter, as in Consul.
const minCriticalTime = time.Minute

// check is a definition that is being run. The state's lock guards all else in it.
type check struct {
	*definition.Check
	fromFile bool

	status        structs.Health
	output        string
	criticalSince time.Time
	// unproven is set from the agent's start until the first result. The catalog's status stands meanwhile.
	unproven bool
	// outputDue is when a change of the output alone is next worth a write.
	outputDue time.Time

	stopMonitor    context.CancelFunc
	expiry, reaper *time.Timer
}

// replaceCheck runs next, or nothing if that is nil, in place of the check with that ID.
func (s *State) replaceCheck(id string, next *check) {
	before := s.checks[id]
	if before != nil && next != nil && before.fromFile == next.fromFile && next.Kind() != definition.TTL && reflect.DeepEqual(before.Check, next.Check) {
		return // a run of failures goes on counting
	}
	if before != nil {
		before.stop()
		if next == nil || next.Kind() != definition.TTL {
			s.store.dropBeat(id)
		}
	}
	if next == nil {
		delete(s.checks, id)
		return
	}
	s.checks[id], next.status = next, next.Record().Status
	if before != nil && next.Kind() != definition.Maintenance {
		next.status, next.output, next.criticalSince, next.outputDue = before.status, before.output, before.criticalSince, before.outputDue
	}
	s.timeCriticalSpell(next)
	s.monitor(next)
}

func (s *State) monitor(c *check) {
	var ctx context.Context
	ctx, c.stopMonitor = context.WithCancel(s.monitoring)
	switch err := s.Policy.allows(c); {
	case err != nil: // it was registered while scripts were allowed
		s.setResult(c, structs.Critical, err.Error())
	case c.Kind() == definition.TTL:
		s.expireAfter(c, c.TTL.Std())
	case c.AliasNode != "":
		s.monitors.Go(func() { s.followNode(ctx, c) })
	case c.Kind() != definition.Alias && c.Kind() != definition.Maintenance:
		s.monitors.Go(func() { s.runProbe(ctx, c) })
	}
}

// resume has a check go on from where it was before the agent started, so that a restart takes nothing out of discovery.
func (s *State) resume(c *check) {
	if c.Kind() != definition.TTL {
		c.unproven = c.Kind() != definition.Maintenance && c.output == ""
		return
	}
	last, ok := s.store.loadBeat(c.ID)
	if !ok {
		return
	}
	if left := time.Until(last.Expires); left > 0 {
		s.setResult(c, last.Status, last.Output)
		s.expireAfter(c, min(left, c.TTL.Std()))
	} else {
		s.expire(c)
	}
}

func (c *check) stop() {
	c.stopMonitor()
	cancelTimer(&c.expiry)
	cancelTimer(&c.reaper)
}

// setResult records a result, and passes it on to the aliases.
func (s *State) setResult(c *check, status structs.Health, output string) {
	if s.setOwnResult(c, status, output) {
		s.updateAliases()
	}
}

func (s *State) setOwnResult(c *check, status structs.Health, output string) (newStatus bool) {
	output, newStatus = structs.AbridgeOutput(output, cmp.Or(c.OutputMaxSize, structs.MaxCheckOutputBytes)), status != c.status
	if newStatus || output != c.output && (c.output == "" || time.Now().After(c.outputDue)) {
		s.noteChange()
	}
	c.status, c.output, c.unproven = status, output, false
	if newStatus {
		s.Logger.Info("a check has changed", "check", c.ID, "status", status)
		s.timeCriticalSpell(c)
	}
	return newStatus
}

func (s *State) expireAfter(c *check, ttl time.Duration) {
	s.setTimer(&c.expiry, ttl, func() { s.expire(c) })
}

func (s *State) expire(c *check) {
	const expired = "TTL expired"
	output := cmp.Or(c.output, expired)
	if !strings.HasPrefix(output, expired) {
		output = expired + "; the last output was: " + output
	}
	s.setResult(c, structs.Critical, output)
}

// timeCriticalSpell has the check's service removed if the check stays critical for too long.
func (s *State) timeCriticalSpell(c *check) {
	if c.status != structs.Critical {
		c.criticalSince = time.Time{}
		cancelTimer(&c.reaper)
		return
	}
	if c.criticalSince.IsZero() {
		c.criticalSince = time.Now()
	}
	if limit := c.DeregisterCriticalServiceAfter.Std(); limit > 0 && c.ServiceID != "" {
		s.setTimer(&c.reaper, time.Until(c.criticalSince.Add(max(limit, minCriticalTime))), func() { s.reap(c) })
	}
}

func (s *State) reap(c *check) {
	e := s.edit(nil)
	e.dropService(c.ServiceID)
	if err := e.commit(); err != nil {
		s.Logger.Error("could not deregister a service that has been critical for too long", "service", c.ServiceID, "error", err)
		s.setTimer(&c.reaper, minCriticalTime, func() { s.reap(c) })
		return
	}
	s.Logger.Warn("deregistered a service that has been critical for too long", "service", c.ServiceID, "check", c.ID)
}

// setTimer calls f with the lock held, unless the timer is set again or cancelled first.
func (s *State) setTimer(timer **time.Timer, d time.Duration, f func()) {
	cancelTimer(timer)
	var own *time.Timer
	own = time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if *timer == own && s.monitoring.Err() == nil {
			f()
		}
	})
	*timer = own
}

func cancelTimer(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}

// These are Consul's.
const (
	minInterval          = time.Second
	defaultTimeout       = 10 * time.Second
	defaultScriptTimeout = 30 * time.Second
)

func (s *State) runProbe(ctx context.Context, c *check) {
	p, timeout := probeOf(c.Check), cmp.Or(c.Timeout.Std(), defaultTimeout)
	if c.Kind() == definition.Script {
		timeout = cmp.Or(c.Timeout.Std(), defaultScriptTimeout)
	}
	run := streak{Check: c.Check}
	for {
		result := probe.Run(ctx, p, timeout)
		if status, settled := run.take(result.Status); settled {
			s.report(ctx, c, status, result.Output())
		}
		if !rpc.Sleep(ctx, max(c.Interval.Std(), minInterval)) {
			return
		}
	}
}

// report drops a result that comes after its monitor was stopped.
func (s *State) report(monitor context.Context, c *check, status structs.Health, output string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if monitor.Err() == nil {
		s.setResult(c, status, output)
	}
}

func probeOf(c *definition.Check) probe.Probe {
	secure := func(on bool) *tls.Config {
		if !on {
			return nil
		}
		return &tls.Config{ServerName: c.TLSServerName, InsecureSkipVerify: c.TLSSkipVerify}
	}
	switch c.Kind() {
	case definition.HTTP:
		p := probe.HTTP{URL: c.HTTP, Method: c.Method, Header: c.Header, Body: c.Body, TLS: secure(true), Redirects: probe.AnyHost}
		if c.DisableRedirects {
			p.Redirects = probe.NoRedirects
		}
		return p
	case definition.TCP:
		return probe.TCP{Address: c.TCP, TLS: secure(c.TCPUseTLS)}
	case definition.UDP:
		return probe.UDP{Address: c.UDP}
	case definition.GRPC:
		return probe.GRPC{Target: c.GRPC, TLS: secure(c.GRPCUseTLS)}
	case definition.H2Ping:
		return probe.H2Ping{Address: c.H2Ping, TLS: secure(c.H2PingUseTLS == nil || *c.H2PingUseTLS)}
	default:
		return probe.Script{Args: c.Args}
	}
}

// streak applies a check's thresholds to its results. The first result counts at
// once, since there is no earlier status to protect, and a warning counts as a success.
type streak struct {
	*definition.Check
	status              structs.Health
	successes, failures int
}

// take returns the status that follows from one more result, or false if too few agree to say.
func (s *streak) take(result structs.Health) (structs.Health, bool) {
	failed := result == structs.Critical
	if failed {
		s.successes, s.failures = 0, s.failures+1
	} else {
		s.successes, s.failures = s.successes+1, 0
	}
	switch {
	case s.status == "", result == s.status:
	case !failed && (s.status != structs.Critical || s.successes >= s.SuccessBeforePassing):
	case failed && s.failures >= s.FailuresBeforeCritical:
	case failed && s.FailuresBeforeWarning > 0 && s.failures >= s.FailuresBeforeWarning:
		result = structs.Warning
	default:
		return "", false
	}
	s.status = result
	return result, true
}

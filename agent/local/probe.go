package local

import (
	"cmp"
	"context"
	"crypto/tls"
	"time"

	"github.com/muster-cluster/muster/agent/node/probe"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
)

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

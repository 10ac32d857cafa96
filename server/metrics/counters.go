// Package metrics has what the leader measures of work: the series of applications and
// queues, and each application's last hour of use. All of it is in memory, and lasts for one term.
//
// A series that names an application also names its queue, since that label decides who may see it.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// The values of the counters' labels. Each is given from the start, since Prometheus cannot see a series rise from nothing.
var (
	restartCauses  = []string{"exited", "failed", "out_of_memory", "unhealthy", "evicted", "lost", "preempted"}
	rolloutResults = []string{"begun", "finished", "rolled_back"}
	claimResults   = []string{"granted", "none_free", "cancelled", "failed"}
	claimBuckets   = []float64{0.01, 0.05, 0.25, 1, 5, 30, 120}
)

// Counters counts what happens to work. Any goroutine may use it.
type Counters struct {
	mu sync.Mutex
	// applications has only those on record, and "" for the claims that named none.
	applications map[string]*counts
	preemptions  map[string]int
}

type counts struct {
	restarts, rollouts, claims map[string]int
	// within counts the granted claims by each of claimBuckets, and seconds adds up their times.
	within  map[float64]uint64
	seconds float64
}

// NewCounters returns counters that are all 0.
func NewCounters() *Counters {
	return &Counters{applications: map[string]*counts{}, preemptions: map[string]int{}}
}

func (c *Counters) of(application string) *counts {
	if c.applications[application] == nil {
		c.applications[application] = &counts{restarts: map[string]int{}, rollouts: map[string]int{}, claims: map[string]int{}, within: map[float64]uint64{}}
	}
	return c.applications[application]
}

// restartsOf adds up an application's restarts, whatever their cause.
func (c *Counters) restartsOf(application string) (sum int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if counted := c.applications[application]; counted != nil {
		for _, n := range counted.restarts {
			sum += n
		}
	}
	return sum
}

// Observe takes in the changes that led to state.
func (c *Counters) Observe(state *fsm.State, changes []fsm.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, change := range changes {
		switch row := change.(type) {
		case fsm.RowChange[structs.Container]:
			if row.Before != nil && row.After != nil && !row.Before.Ended() && row.After.Ended() {
				c.countEnd(state.Application(row.After.Application), row.After)
			}
		case fsm.RowChange[structs.Application]:
			if row.After == nil {
				delete(c.applications, row.Before.Name)
			} else if row.Before != nil && row.After.Kind == structs.Fleet {
				c.countRollout(row.Before, row.After)
			}
		case fsm.RowChange[structs.Queue]:
			if row.After == nil {
				delete(c.preemptions, row.Before.Name)
			}
		}
	}
}

func (c *Counters) countEnd(app *structs.Application, ended *structs.Container) {
	if ended.Outcome == structs.PhasePreempted {
		c.preemptions[ended.Queue]++
	}
	if app != nil && hasSeries(app) {
		if cause := restartCause(app, ended); cause != "" {
			c.of(app.Name).restarts[cause]++
		}
	}
}

// restartCause returns "" for an end that was asked for, or that is the end of a job or a match.
func restartCause(app *structs.Application, c *structs.Container) string {
	switch d := cmp.Or(c.Drain, &structs.Drain{}); {
	case c.Outcome == structs.PhasePreempted || c.Outcome == structs.PhaseLost:
		return string(c.Outcome)
	case c.Outcome == structs.PhaseSucceeded && c.Drain == nil && app.Kind == structs.Fleet:
		return "exited"
	case c.Outcome != structs.PhaseFailed:
		return ""
	case d.Evicted:
		return "evicted"
	case c.Process.Exit.IsOutOfMemory():
		return "out_of_memory"
	case d.Unhealthy || c.Stop != nil && c.Process.GameStatus != nil:
		return "unhealthy"
	}
	return "failed"
}

func (c *Counters) countRollout(before, after *structs.Application) {
	switch {
	case after.RolledBack != nil && after.Revision != before.Revision:
		c.of(after.Name).rollouts["rolled_back"]++
	case after.Rollout != nil && after.Revision != before.Revision:
		c.of(after.Name).rollouts["begun"]++
	case after.Rollout == nil && before.Rollout != nil && !after.Stopped:
		c.of(after.Name).rollouts["finished"]++
	}
}

// CountClaim counts a claim for the fleet that gave g, or else for the first that it named.
func (c *Counters) CountClaim(state *fsm.State, q *wire.ClaimRequest, g *structs.GameServer, err error, took time.Duration) {
	fleet, result := "", "failed"
	for _, selector := range q.Selectors {
		fleet = cmp.Or(fleet, selector.Fleet)
	}
	switch {
	case err == nil:
		fleet, result = g.Identity.Application, "granted"
	case structs.CodeOf(err) == structs.NoneFree:
		result = "none_free"
	case errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		result = "cancelled"
	}
	if state.Application(fleet) == nil { // or a caller could add any number of series
		fleet = ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.of(fleet)
	if n.claims[result]++; err != nil {
		return
	}
	n.seconds += took.Seconds()
	for _, bound := range claimBuckets {
		if took.Seconds() <= bound {
			n.within[bound]++
		}
	}
}

// series returns an application's counters. Those of claims are only for a fleet that is meant for them, or has had one.
func (c *Counters) series(app *structs.Application, isGame bool) (out []prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := cmp.Or(c.applications[app.Name], &counts{})
	for _, cause := range restartCauses {
		if app.Name != "" {
			out = append(out, restarts.Of(float64(n.restarts[cause]), app.Queue, app.Name, cause))
		}
	}
	for _, result := range rolloutResults {
		if app.Kind == structs.Fleet {
			out = append(out, rollouts.Of(float64(n.rollouts[result]), app.Queue, app.Name, result))
		}
	}
	if !isGame && len(n.claims) == 0 {
		return out
	}
	for _, result := range claimResults {
		out = append(out, claims.Of(float64(n.claims[result]), app.Queue, app.Name, result))
	}
	within := map[float64]uint64{}
	for _, bound := range claimBuckets {
		within[bound] = n.within[bound]
	}
	return append(out, prometheus.MustNewConstHistogram(claimSeconds, uint64(n.claims["granted"]), n.seconds, within, app.Queue, app.Name))
}

func (c *Counters) preemptionsIn(queue string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.preemptions[queue]
}

package planner

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
)

const (
	// maxRefusals is more than races explain. Past it the leader slows down, rather than fill the log.
	maxRefusals = 8
	// maxSleep bounds how late a schedule fires after the machine's clock is set forward.
	maxSleep = time.Minute
)

var (
	planSeconds = promauto.NewHistogram(prometheus.HistogramOpts{
		Name: "muster_scheduler_plan_seconds", Help: "Time that the scheduler takes to plan a round.", Buckets: rpc.LatencyBuckets,
	})
	placementsProposed = promauto.NewCounter(prometheus.CounterOpts{Name: "muster_scheduler_placements_total", Help: "Placements that the scheduler has proposed."})
)

// RandomID is the name of a new container.
func RandomID(application string) string {
	return application + "-" + strings.ToLower(rand.Text()[:8])
}

// Run commits rounds, one at a time, until the term ends.
func (p *Planner) Run(term *consensus.Term) {
	p.Start(term.FSM.State)
	refusals := 0 // rounds in a row that were refused whole
	var alarm <-chan time.Time
	for {
		select {
		case <-p.Woken:
		case <-alarm:
		case <-term.Ctx.Done():
			return
		}
		began := time.Now()
		round, wakeAt := p.Plan(structs.Now())
		if !round.Empty() {
			planSeconds.Observe(time.Since(began).Seconds())
			placementsProposed.Add(float64(len(round.Placements)))
			refused, err := consensus.Decide(term.Ctx, term, fsm.ApplyRound, round)
			if refusals++; refused == 0 || refused < round.Refusable() {
				refusals = 0
			} else if refusals > maxRefusals {
				err = errors.New("the state machine refuses all that the scheduler proposes")
			}
			term.Failed("commit a scheduling round", err)
		}
		if alarm = nil; wakeAt != 0 {
			alarm = time.After(min(time.Until(wakeAt.Std()), maxSleep))
		}
	}
}

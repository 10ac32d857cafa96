package server

import (
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/planner"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// maxRefusals is more than races explain. Past it the leader slows down, rather than fill the log.
	maxRefusals = 8
	// maxSleep bounds how late a schedule fires after the machine's clock is set forward.
	maxSleep = time.Minute
)

// planning is the leader's loop that commits the planner's rounds, one at a time.
type planning struct {
	*leadership
	planner *planner.Planner
	// refusals counts the rounds in a row that were refused whole.
	refusals int
}

func newPlanner(l *leadership) *planning {
	return &planning{leadership: l, planner: planner.New(containerID)}
}

func containerID(application string) string {
	return application + "-" + strings.ToLower(rand.Text()[:8])
}

func (p *planning) observe(changes []fsm.Change) { p.planner.Observe(p.fsm.State(), changes) }

func (p *planning) run() {
	p.planner.Start(p.fsm.State)
	var alarm <-chan time.Time
	for {
		select {
		case <-p.planner.Woken:
		case <-alarm:
		case <-p.ctx.Done():
			return
		}
		began := time.Now()
		round, wakeAt := p.planner.Plan(now())
		if !round.Empty() {
			planSeconds.Observe(time.Since(began).Seconds())
			placementsProposed.Add(float64(len(round.Placements)))
			p.failed("commit a scheduling round", p.commit(round))
		}
		if alarm = nil; wakeAt != 0 {
			alarm = time.After(min(time.Until(wakeAt.Std()), maxSleep))
		}
	}
}

func (p *planning) commit(round *wire.Round) error {
	refused, err := decide(p.ctx, p.leadership, fsm.ApplyRound, round)
	if p.refusals++; refused == 0 || refused < round.Refusable() {
		p.refusals = 0
	}
	if p.refusals > maxRefusals {
		return errors.New("the state machine refuses all that the scheduler proposes")
	}
	return err
}

// Package autoscale has the leader's loops for the fleets that are sized by something outside the state:
// by their load, or by a webhook. Each fleet has a loop of its own, so that a slow answer delays no other.
//
// What a loop remembers is lost with the term. That can only delay a shrinking.
package autoscale

import (
	"context"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// holdAfter is how many rounds in a row must be held before the events say so. A container that starts lacks data for one or two.
	holdAfter = 3
	// rewordAfter keeps a reason whose numbers change from crowding out the other events.
	rewordAfter = 5 * structs.Minute
)

// Loops starts and ends the loops as fleets come and go.
type Loops struct {
	allowed Allowed
	call    metrics.CallNode
	changed *dirty.Set
	woken   dirty.Signal
}

// New returns loops that do nothing until Run. Every later change must reach Observe.
func New(allowed Allowed, call metrics.CallNode) *Loops {
	woken := dirty.NewSignal()
	return &Loops{allowed: allowed, call: call, woken: woken, changed: dirty.NewSet(woken)}
}

// settings is what a loop is started anew for. It is zero for an application that needs none.
type settings struct {
	autoscale   structs.Autoscale
	shrinkAfter structs.Duration
	webhook, ca string
	interval    structs.Duration
}

func settingsOf(app *structs.Application) (s settings) {
	switch {
	case app == nil || app.Stopped:
	case app.Autoscale != nil:
		s.autoscale, s.shrinkAfter, s.interval = *app.Autoscale, *app.Autoscale.ShrinkAfter, app.Autoscale.Interval
		s.autoscale.ShrinkAfter = nil // so that two compare by value
	case app.Webhook() != "":
		s.webhook, s.ca, s.interval = app.Buffer.Webhook, app.Buffer.WebhookCA, app.Buffer.Interval
	}
	return s
}

// Observe notes the fleets whose settings have changed. It does not block.
func (l *Loops) Observe(changes []fsm.Change) {
	for _, change := range changes {
		if c, ok := change.(fsm.RowChange[structs.Application]); ok && settingsOf(c.Before) != settingsOf(c.After) {
			l.changed.Add(c.Row().Name)
		}
	}
}

// Run works until the term ends.
func (l *Loops) Run(term *consensus.Term) {
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[string]context.CancelFunc{}
	for _, app := range term.FSM.State().Applications() {
		l.changed.Add(app.Name)
	}
	for {
		select {
		case <-l.woken:
		case <-term.Ctx.Done():
			return
		}
		for _, name := range l.changed.Take() {
			if stop := stops[name]; stop != nil {
				stop()
				delete(stops, name)
			}
			if s := settingsOf(term.FSM.State().Application(name)); s != (settings{}) {
				ctx, stop := context.WithCancel(term.Ctx)
				stops[name] = stop
				running.Go(func() { l.follow(ctx, term, name, s) })
			}
		}
	}
}

// verdict is the outcome of one round. count is only for one with a reason, and held says why demand is not followed.
type verdict struct {
	count        int
	reason, held string
}

func (l *Loops) follow(ctx context.Context, term *consensus.Term, name string, s settings) {
	web := newClient(l.allowed, s.ca)
	defer web.close()
	service := &service{web: web, sampler: metrics.Sampler{Call: l.call}}
	var hold hold
	for wait := time.Duration(0); rpc.Sleep(ctx, wait) && ctx.Err() == nil; wait = s.interval.Std() {
		state := term.FSM.State()
		fleet := state.Application(name)
		if settingsOf(fleet) != s {
			continue // Run is about to end this loop
		}
		var v verdict
		if s.webhook != "" {
			v = askWebhook(ctx, web, state, fleet)
		} else {
			v = service.judge(fleet, service.measure(ctx, state, fleet), term.Now())
		}
		if held := hold.after(v.held, fleet.ScalingHeld, term.Now()); ctx.Err() == nil && (v.reason != "" || held != fleet.ScalingHeld) {
			_, err := consensus.Decide(term.Ctx, term, fsm.Autoscale, &wire.Autoscaling{Name: name, Generation: fleet.Generation, Count: v.count, Reason: v.reason, Held: held})
			term.Failed("autoscale "+name, err)
		}
	}
}

// hold decides when a round's reason for holding still is worth a write.
type hold struct {
	rounds   int
	wordedAt structs.Time
}

// after returns what is to be on record.
func (h *hold) after(reason, onRecord string, now structs.Time) string {
	if h.rounds++; reason == "" {
		*h = hold{}
		return ""
	} else if h.rounds < holdAfter || onRecord != "" && now.Sub(h.wordedAt) < rewordAfter {
		return onRecord
	}
	h.wordedAt = now
	return reason
}

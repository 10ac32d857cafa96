package scheduler

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Demand is all that an application's master wants.
type Demand struct {
	Asks []structs.Ask
	// Withheld counts the containers that it does not ask for yet, and Waiting says why.
	Withheld int
	Waiting  string
}

type application struct {
	*structs.Application
	asks     []*ask
	withheld int
	because  string
}

// ask is a structs.Ask with what the scheduler has done about it.
type ask struct {
	structs.Ask
	holder
	app          *application
	view         *view
	reservations []*reservation
	// noVictims is set if the last search for victims fell short. The next waits for a survey.
	noVictims bool
	// hold is nil but for a gang that room is kept for, and noHold is as noVictims.
	hold   *hold
	noHold bool
	// crowdedOut is set if only other gangs kept it from a hold when it last tried.
	crowdedOut bool
	// line is the one that it is in, during a pass.
	line *line
}

// SetApplication replaces what an application wants. A nil app wants nothing. An ask
// keeps its reservations for as long as it has the same ID, want, size and rules.
func (s *Scheduler) SetApplication(name string, stored *structs.Application, demand Demand) {
	var before []*ask
	if app := s.waiting[name]; app != nil {
		before = app.asks
	}
	delete(s.waiting, name)
	if stored != nil {
		app := &application{Application: stored, withheld: demand.Withheld, because: demand.Waiting}
		for _, wanted := range demand.Asks {
			if wanted.Count > 0 {
				app.asks = append(app.asks, s.renew(app, wanted, before))
			}
		}
		if len(app.asks) > 0 || app.because != "" || stored.Waiting != "" {
			s.waiting[name] = app
		}
		before = slices.DeleteFunc(before, func(a *ask) bool { return a.app == app })
	}
	for _, a := range before {
		s.trim(a, 0)
		s.releaseHold(a)
		a.view.asks--
	}
}

func (s *Scheduler) renew(app *application, wanted structs.Ask, before []*ask) *ask {
	h, v := holder{queue: s.queues[app.Queue], application: app.Name, user: app.ChargedUser(), master: wanted.Master}, s.viewFor(app.Name, wanted)
	for _, a := range before {
		if a.ID == wanted.ID && a.Want == wanted.Want && a.holder == h && a.view == v && a.Gang == wanted.Gang && (!a.Gang || a.Count == wanted.Count) {
			a.Ask, a.app = wanted, app
			s.trim(a, a.Count)
			return a
		}
	}
	v.asks++
	return &ask{Ask: wanted, holder: h, app: app, view: v}
}

func (a *ask) size() structs.Quantity { return a.Need.Quantity() }

// nothing is none of the kinds that the ask takes.
func (a *ask) nothing() structs.Quantity { return a.size().Times(0) }

// addition is what one more container, or a gang, adds to the ask's accounts: nothing, if it takes the place of reservations.
func (a *ask) addition() structs.Quantity {
	switch {
	case len(a.reservations) > 0:
		return a.nothing()
	case a.Gang:
		return a.size().Times(a.Count)
	}
	return a.size()
}

// refusal says why a node, were it as w, would not take the ask.
func (a *ask) refusal(n *node, w *structs.Worker) structs.Refusal { return a.view.refusal(n, w) }

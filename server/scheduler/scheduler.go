// Package scheduler matches asks with workers. It is muster's own.
//
// It is a pure model, for one goroutine: the caller tells it of each change and
// commits what it proposes. It counts on its proposals at once, so afterwards the
// caller sets each worker and ask that they named again, from the real state.
package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Scheduler holds the workers and the asks that are not met.
type Scheduler struct {
	workers *workers
	asks    map[string]*ask
	newID   func(application string) string
}

type ask struct {
	structs.Ask
	app *structs.Application
	// holdingBack is the master's own reason for not asking for more.
	holdingBack string
}

// New returns an empty scheduler that names containers with newID.
func New(newID func(application string) string) *Scheduler {
	return &Scheduler{workers: newWorkers(), asks: map[string]*ask{}, newID: newID}
}

// SetWorker replaces what is known of a node. A nil worker removes it.
func (s *Scheduler) SetWorker(node string, worker *structs.Worker) { s.workers.set(node, worker) }

// SetAsk replaces what an application wants, and why its master wants no more.
func (s *Scheduler) SetAsk(app *structs.Application, wanted structs.Ask, holdingBack string) {
	if wanted.Count == 0 && holdingBack == app.Waiting {
		s.Withdraw(app.Name)
		return
	}
	s.asks[app.Name] = &ask{Ask: wanted, app: app, holdingBack: holdingBack}
}

// Withdraw forgets an application's ask.
func (s *Scheduler) Withdraw(application string) { delete(s.asks, application) }

// Schedule proposes up to limit placements, and up to limit changes to the recorded
// reasons for waiting. Fleets come before jobs, and older applications before newer.
func (s *Scheduler) Schedule(limit int) (placements []structs.Placement, reasons []structs.Reason) {
	for _, a := range slices.SortedFunc(maps.Values(s.asks), byPrecedence) {
		waiting := a.holdingBack
		for a.Count > 0 {
			if len(placements) == limit || len(a.Indexes) == 0 {
				return placements, reasons // the next round goes on from here, in the same order
			}
			node := s.workers.grant(a.Need)
			if node == "" {
				waiting = s.explain(a)
				break
			}
			placements = append(placements, structs.Placement{
				Container: s.newID(a.app.Name), Application: a.app.Name, Generation: a.app.Generation, Index: a.Indexes[0], Node: node,
			})
			a.Count, a.Indexes = a.Count-1, a.Indexes[1:]
		}
		if waiting != a.app.Waiting && len(reasons) < limit {
			reasons = append(reasons, structs.Reason{Application: a.app.Name, Waiting: waiting})
		}
	}
	return placements, reasons
}

var kindOrder = map[structs.Kind]int{structs.Fleet: 0, structs.Job: 1}

func byPrecedence(a, b *ask) int {
	return cmp.Or(
		cmp.Compare(kindOrder[a.app.Kind], kindOrder[b.app.Kind]),
		cmp.Compare(a.app.CreateIndex, b.app.CreateIndex),
		cmp.Compare(a.app.Name, b.app.Name),
	)
}

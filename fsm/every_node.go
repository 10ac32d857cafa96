package fsm

import (
	"github.com/muster-cluster/muster/structs"
)

// everyNodeFleets holds the fleets whose count is, at all times, the number of workers that suit them.
var everyNodeFleets = applications.by(func(a *structs.Application) string {
	if a.EveryNode {
		return a.Name
	}
	return ""
})

func (s *State) suits(w *structs.Worker, app *structs.Application) bool {
	return w != nil && w.Drain == nil && s.couldSuit(w, app)
}

// couldSuit overlooks a drain, during which a fleet on every node is the last to go.
func (s *State) couldSuit(w *structs.Worker, app *structs.Application) bool {
	return w.SilentSince == 0 && w.AtBest().Unsuited(app.Need(s.Template(app.Name, app.Revision))) == structs.Fits
}

func (s *State) countSuited(app *structs.Application) (n int) {
	for w := range workers.scan(s, "") {
		if s.suits(w, app) {
			n++
		}
	}
	return n
}

// recountEveryNode follows the change of one worker. Either form may be nil.
func recountEveryNode(tx *tx, before, after *structs.Worker) {
	for _, fleet := range everyNodeFleets.list(tx.State, "") {
		if was, is := tx.suits(before, fleet), tx.suits(after, fleet); was != is {
			fleet = new(*fleet)
			if is {
				fleet.Count++
			} else {
				fleet.Count--
			}
			applications.put(tx, fleet)
		}
	}
}

// isMisplaced reports whether c is of a fleet on every node, and on a node that no longer suits it.
func (s *State) isMisplaced(c *structs.Container) bool {
	fleet := everyNodeFleets.get(s, c.Application)
	return fleet != nil && c.Revision == fleet.Revision && !s.couldSuit(s.Worker(c.Node), fleet)
}

// runsOn reports whether a node has an active container of the application.
func (s *State) runsOn(application, node string) bool {
	for c := range containersByNode.scan(s, underNode(node)) {
		if c.Application == application && c.Active() {
			return true
		}
	}
	return false
}

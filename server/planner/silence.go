package planner

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// silence follows the nodes that the leader has lost touch with.
type silence struct {
	// inTouch and silent are keyed by folded name. A node leaves both once it has been silent for MaxOutage, and is delisted.
	inTouch map[string]bool
	silent  map[string]*structs.Worker
	outage  structs.Outage
	// affected holds the applications that have a container on a silent node that may yet be lost, and some others.
	affected map[string]bool
}

func newSilence() silence {
	return silence{inTouch: map[string]bool{}, silent: map[string]*structs.Worker{}, affected: map[string]bool{}}
}

// setWorker replaces what is known of a node. A nil worker removes it.
func (s *silence) setWorker(name string, w *structs.Worker) {
	name = structs.Fold(name)
	delete(s.inTouch, name)
	delete(s.silent, name)
	if w != nil && w.SilentSince == 0 {
		s.inTouch[name] = true
	} else if w != nil {
		s.silent[name] = w
	}
}

// review brings the outage up to date, and adds the delistings that are due. It returns
// the applications whose plans that changes, and when to call it again, or 0.
func (s *silence) review(now structs.Time, round *wire.Round) (replan []string, wakeAt structs.Time) {
	var (
		next  wire.Plan
		after = structs.Outage{EndedAt: s.outage.EndedAt}
	)
	for name, w := range s.silent {
		switch due := w.SilentSince.Add(structs.MaxOutage); {
		case now < due:
			after.Silent++
			next.Wake(due)
		case w.Listed:
			round.Delistings = append(round.Delistings, name)
			next.Wake(now.Add(structs.Second)) // in case that is refused
		default:
			delete(s.silent, name)
		}
	}
	slices.Sort(round.Delistings)
	round.Delistings = round.Delistings[:min(len(round.Delistings), wire.MaxRoundItems)]
	if after.Workers = len(s.inTouch) + after.Silent; s.outage.Wide() && !after.Wide() {
		after.EndedAt = now
	}
	if after != s.outage && (after.Wide() || s.outage.Wide()) {
		replan = slices.Collect(maps.Keys(s.affected))
	}
	s.outage = after
	return replan, next.WakeAt
}

func (s *silence) noteContainers(application string, live []*structs.Container) {
	if delete(s.affected, application); slices.ContainsFunc(live, func(c *structs.Container) bool { return c.SilentSince != 0 }) {
		s.affected[application] = true
	}
}

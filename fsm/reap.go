package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// How long what is finished is kept.
const (
	// keepCallers is far longer than an agent goes on retrying a write.
	keepCallers = 15 * structs.Minute
	// keepTombstones is longer than the longest blocking query.
	keepTombstones = 15 * structs.Minute
	keepContainers = 24 * structs.Hour
)

var keepSpent = map[structs.Kind]structs.Duration{structs.Job: structs.Hour, structs.External: keepContainers}

// How much of it is kept, so that the state's size does not follow the rate of change.
const (
	// Beyond maxTombstones they go early, which costs only a needless answer to some who watch.
	maxTombstones = 4096
	// keepAnything lets whoever waits for an end read of it, however many others there are.
	keepAnything = structs.Minute
)

var maxSpent = map[structs.Kind]int{structs.Job: 256, structs.External: 1000}

const maxReapedAtOnce = 4096

// Reap removes some of the records that have been finished for long enough.
var Reap = newCommand(12, "reap", 1, func(tx *tx, _ *structs.None) (structs.None, error) {
	var due []reaping
	for reap := range tx.expired(tx.now) {
		if due = append(due, reap); len(due) == maxReapedAtOnce {
			break
		}
	}
	for _, reap := range due {
		reap(tx)
	}
	return structs.None{}, nil
})

// Reapable reports whether Reap would do anything, so that an idle cluster need not write.
func (s *State) Reapable(now structs.Time) bool {
	for range s.expired(now) {
		return true
	}
	return false
}

// isSpent reports whether app is a transient job or an external application that has nothing more to do.
func (s *State) isSpent(app *structs.Application) bool {
	return (app.Transient || app.External != nil) && !app.Unfinished() && !s.hasLiveContainers(app.Name)
}

func spentAt(app *structs.Application) structs.Time { return cmp.Or(app.EndedAt, app.StoppedAt) }

// surplusSpent returns the oldest of each kind of spent application, beyond as many as are kept.
func (s *State) surplusSpent() map[*structs.Application]bool {
	spent := slices.DeleteFunc(applications.list(s, ""), func(app *structs.Application) bool { return !s.isSpent(app) })
	slices.SortStableFunc(spent, func(a, b *structs.Application) int { return cmp.Compare(spentAt(b), spentAt(a)) })
	surplus, seen := map[*structs.Application]bool{}, map[structs.Kind]int{}
	for _, app := range spent {
		if seen[app.Kind]++; seen[app.Kind] > maxSpent[app.Kind] {
			surplus[app] = true
		}
	}
	return surplus
}

func (s *State) tombstoneLife() structs.Duration {
	count := 0
	for m := range marks.scan(s, "") {
		if s.isTombstone(m) {
			if count++; count > maxTombstones {
				return keepAnything
			}
		}
	}
	return keepTombstones
}

type reaping func(*tx)

// expired yields the removal of each record that is due. A record comes before any
// whose removal would change it, so each is still the stored one when its turn comes.
func (s *State) expired(now structs.Time) iter.Seq[reaping] {
	return func(yield func(reaping) bool) {
		tombstoneLife, surplus := s.tombstoneLife(), s.surplusSpent()
		for m := range marks.scan(s, "") {
			if now.Sub(m.At) > tombstoneLife && s.isTombstone(m) && !yield(func(tx *tx) {
				if marks.remove(tx, m); m.Kind == kindKey {
					dropEmptyFolders(tx, m.Name)
				}
				tx.touch(floorOf(m.Kind))
			}) {
				return
			}
		}
		for _, due := range []iter.Seq[reaping]{
			sweep(s, pieces, pieces.remove, func(p *piece) bool { return now.Sub(p.At) > keepUploads }),
			sweep(s, tokens, tokens.remove, func(t *structs.Token) bool { return t.Expired(now) }),
			sweep(s, peerings, removePeering, func(p *structs.Peering) bool { return p.State == structs.PeeringDeleting && now > p.Expires }),
			sweep(s, bars, forgetMachine, func(bar *structs.Bar) bool { return s.isOver(bar, now) }),
			sweep(s, callers, forgetCaller, func(c *caller) bool { return now.Sub(c.SeenAt) > keepCallers }),
			sweep(s, containers, containers.remove, func(c *structs.Container) bool { return c.Ended() && now.Sub(c.EndedAt) > keepContainers }),
			sweep(s, applications, removeApplication, func(app *structs.Application) bool {
				age := now.Sub(spentAt(app))
				return s.isSpent(app) && age > keepSpent[app.Kind] || surplus[app] && age > keepAnything
			}),
			s.expiredRuns(now),
			s.expiredAccounts(now),
		} {
			for reap := range due {
				if !yield(reap) {
					return
				}
			}
		}
	}
}

// sweep yields the removal of each row that is due.
func sweep[T any](s *State, t *table[T], remove func(*tx, *T), due func(*T) bool) iter.Seq[reaping] {
	return func(yield func(reaping) bool) {
		for row := range t.scan(s, "") {
			if due(row) && !yield(func(tx *tx) { remove(tx, row) }) {
				return
			}
		}
	}
}

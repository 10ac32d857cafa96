package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// keptContainers is how many ended containers of an application keep their records and logs.
var keptContainers = map[structs.Kind]int{structs.Fleet: 32, structs.Job: 1000, structs.External: 1000}

// accountForEnd tells an application that one of its containers has ended.
func accountForEnd(tx *tx, c *structs.Container) {
	launches.remove(tx, launches.get(tx.State, c.ID))
	app := applications.edit(tx, c.Application)
	if app == nil {
		return
	}
	if app.External != nil {
		accountForGrant(tx, app, c)
	} else if c.Drain == nil && c.Attempt == app.Attempt {
		if app.Kind == structs.Job {
			accountForRun(tx, app, c)
			applications.put(tx, app)
		} else {
			accountForDeath(tx, app, c)
		}
	}
	ended := containersByApplication.list(tx.State, under(app.Name, endedPart))
	surplus := max(0, len(ended)-keptContainers[app.Kind])
	if surplus > 0 && app.Kind == structs.Job && tx.Format() >= structs.Format2 {
		// Somebody may be reading the output of the one that has just ended, and will want that of this run's failures.
		wanted := func(old *structs.Container) bool {
			return old.Attempt == app.Attempt && old.Outcome == structs.PhaseFailed
		}
		slices.SortStableFunc(ended, func(a, b *structs.Container) int {
			return cmp.Or(structs.FalseFirst(a.ID == c.ID, b.ID == c.ID), structs.FalseFirst(wanted(a), wanted(b)))
		})
	}
	for _, old := range ended[:surplus] {
		if !isUntold(app, old) {
			containers.remove(tx, old)
		}
	}
	finishDeleting(tx, app.Name)
}

func describeEnd(c *structs.Container) string { return describe(c, c.Process.Exit.String()) }

func describe(c *structs.Container, what string) string {
	return fmt.Sprintf("%s (index %d, node %s): %s", c.ID, c.Index, c.Node, what)
}

// accountForDeath stores the fleet.
func accountForDeath(tx *tx, fleet *structs.Application, c *structs.Container) {
	countCrash(tx, fleet, c)
	if c.Revision == fleet.Revision && c.Outcome == structs.PhaseFailed && !fleet.Stopped && countOnProbation(tx, fleet, c) {
		failProbation(tx, fleet)
	} else {
		applications.put(tx, fleet)
	}
}

func countCrash(tx *tx, fleet *structs.Application, c *structs.Container) {
	note(tx, fleet, "%s", describeEnd(c))
	stable := tx.now.Sub(c.CreatedAt) >= structs.StableAfter
	switch {
	case c.Outcome == structs.PhaseLost:
		return
	case c.Revision == fleet.Revision:
		if fleet.LastFailed = c.ID; fleet.Kind == structs.Fleet && tx.Format() >= structs.Format2 {
			fleet.Restarts++
		}
	case c.Revision != fleet.Fallback() || stable: // the fallback is started again too, so its crashes must slow that
		return
	}
	fleet.LastFailure = describeEnd(c)
	switch crashes := &fleet.Crashes; {
	case stable:
		*crashes = structs.Crashes{}
	case c.CreatedAt >= crashes.Last:
		*crashes = structs.Crashes{InARow: crashes.InARow + 1, Last: tx.now}
	}
}

// forgiveCrashes clears the count once the last replacements have proved stable.
func forgiveCrashes(tx *tx, fleet *structs.Application) {
	if tx.now.Sub(fleet.Crashes.Last) > structs.MaxBackoff+structs.StableAfter {
		fleet.Crashes = structs.Crashes{}
	}
}

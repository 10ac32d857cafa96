package fsm

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// stableAfter is how long a container must live for its end not to count as a crash.
const stableAfter = 30 * structs.Second

// keptContainers is how many ended containers of an application keep their records and logs.
var keptContainers = map[structs.Kind]int{structs.Fleet: 32, structs.Job: 1000}

// takeIndex hands one of a job's indexes to a new container, if it is due.
func takeIndex(app *structs.Application, index int) bool {
	p := &app.Progress
	if i := slices.Index(p.Again, index); i >= 0 {
		p.Again = slices.Concat(p.Again[:i], p.Again[i+1:])
		return true
	}
	if index != p.Next || index >= app.Count {
		return false
	}
	p.Next++
	return true
}

func runAgain(app *structs.Application, index int) {
	app.Progress.Again = slices.Concat(app.Progress.Again, []int{index})
}

// accountForDrain gives a job back the index of a container that is still active.
func accountForDrain(tx *tx, c *structs.Container) {
	if app := applications.edit(tx, c.Application); app != nil && app.Kind == structs.Job && app.Attempt == c.Attempt {
		runAgain(app, c.Index)
		applications.put(tx, app)
	}
}

// accountForEnd tells an application that one of its containers has ended.
func accountForEnd(tx *tx, c *structs.Container) {
	app := applications.edit(tx, c.Application)
	if app == nil {
		return
	}
	if c.Drain == nil && c.Attempt == app.Attempt {
		if app.Kind == structs.Job {
			accountForRun(tx, app, c)
		} else {
			accountForDeath(tx, app, c)
		}
		applications.put(tx, app)
	}
	ended := containersByApplication.list(tx.State, under(app.Name, endedPart))
	for _, old := range ended[:max(0, len(ended)-keptContainers[app.Kind])] {
		containers.remove(tx, old)
	}
	finishDeleting(tx, app.Name)
}

func describeEnd(c *structs.Container) string {
	return fmt.Sprintf("%s (index %d, node %s): %s", c.ID, c.Index, c.Node, c.Process.Exit)
}

func accountForRun(tx *tx, job *structs.Application, c *structs.Container) {
	switch c.Outcome {
	case structs.PhaseSucceeded:
		job.Progress.Succeeded++
	case structs.PhaseFailed:
		job.Progress.Failed++
		job.LastFailure = describeEnd(c)
		note(tx, job, "%s", job.LastFailure)
	default:
		runAgain(job, c.Index)
		note(tx, job, "%s; it will run again", describeEnd(c))
	}
	if p := job.Progress; p.Succeeded+p.Failed == job.Count {
		job.EndedAt, job.Waiting = tx.now, ""
		note(tx, job, "ended: %d succeeded, %d failed", p.Succeeded, p.Failed)
	}
}

func accountForDeath(tx *tx, fleet *structs.Application, c *structs.Container) {
	note(tx, fleet, "%s", describeEnd(c))
	if c.Revision != fleet.Revision || c.Outcome == structs.PhaseLost {
		return
	}
	fleet.LastFailure = describeEnd(c)
	switch crashes := &fleet.Crashes; {
	case tx.now.Sub(c.CreatedAt) >= stableAfter:
		*crashes = structs.Crashes{}
	case c.CreatedAt >= crashes.Last:
		*crashes = structs.Crashes{InARow: crashes.InARow + 1, Last: tx.now}
	}
}

// forgiveCrashes clears the count once the last replacements have proved stable.
func forgiveCrashes(tx *tx, fleet *structs.Application) {
	if tx.now.Sub(fleet.Crashes.Last) > structs.MaxBackoff+stableAfter {
		fleet.Crashes = structs.Crashes{}
	}
}

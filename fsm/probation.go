package fsm

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// beginProbation is for a fleet whose program has changed. from is the last revision that worked, or 0.
func beginProbation(tx *tx, fleet *structs.Application, from int) {
	if fleet.Kind == structs.Fleet && tx.Format() >= structs.Format2 {
		fleet.Probation, fleet.Restarts = &structs.Probation{From: from}, 0
		forgetSetbacks(tx, fleet.Name)
	}
}

// timeProbation has a fleet's probation, if any, last its full time from now.
func timeProbation(tx *tx, fleet *structs.Application) {
	if p := fleet.Probation; p != nil {
		fleet.Probation = new(*p)
		fleet.Probation.Until = tx.now.Add(fleet.Update.ProbationTime())
	}
}

// countOnProbation counts the failure of a container of the current revision, and reports whether that has now failed.
func countOnProbation(tx *tx, fleet *structs.Application, c *structs.Container) bool {
	if fleet.Probation == nil || fleet.Update.ProbationTime() == 0 {
		return false
	}
	if fleet.Probation.Failed() {
		noteLifetime(tx, fleet, c)
		return false
	}
	if tx.now >= fleet.Probation.Until {
		if fleet.Rollout == nil {
			return false
		}
		// A rollout may last for days, and failures that far apart prove nothing.
		fleet.Probation = &structs.Probation{From: fleet.Probation.From}
		forgetSetbacks(tx, fleet.Name)
		timeProbation(tx, fleet)
	}
	p := noteLifetime(tx, fleet, c)
	setback := nextSetback(tx, c, *c.Process.Exit)
	setbacks.put(tx, setback)
	switch setback.Failures {
	case 1:
		p.FailedOnce++
	case structs.FailuresOnProbation:
		p.Failing++
	}
	if 2*p.Failing <= min(p.FailedOnce, fleet.Count) { // which spares most failures a look at every container
		return false
	}
	size := tx.sizeOfRevision(fleet)
	if 2*p.Failing > size {
		p.Verdict = fmt.Sprintf("its containers, %d of %d, failed %d times within its probation of %s",
			min(p.Failing, size), size, structs.FailuresOnProbation, fleet.Update.ProbationTime())
	}
	return p.Failed()
}

// noteLifetime gives the fleet a copy of its probation, and returns that.
func noteLifetime(tx *tx, fleet *structs.Application, failed *structs.Container) *structs.Probation {
	p := new(*fleet.Probation)
	if fleet.Probation = p; failed.RunningSince != 0 {
		p.Lifetime = min(max(p.Lifetime, tx.now.Sub(failed.RunningSince)), fleet.Update.ProbationTime())
	}
	return p
}

// sizeOfRevision returns how many places the current revision has come to have.
func (s *State) sizeOfRevision(fleet *structs.Application) int {
	size := fleet.Count
	if fleet.Rollout != nil {
		size = fleet.Probation.FailedOnce
		for _, c := range s.LiveContainers(fleet.Name) {
			if c.Active() && c.Revision == fleet.Revision && setbacks.get(s, setbackKey(fleet.Name, c.Index)) == nil {
				size++
			}
		}
	}
	return max(min(size, fleet.Count), 1)
}

func hasData(r *structs.Revision) bool {
	return len(r.Template.Volumes) > 0 || slices.ContainsFunc(r.Template.Mounts, func(m structs.Mount) bool { return !m.ReadOnly })
}

// failProbation marks the current revision, rolls it back if that is safe, and stores the fleet.
func failProbation(tx *tx, fleet *structs.Application) {
	current, from := tx.revision(fleet.Name, fleet.Revision), tx.revision(fleet.Name, fleet.Probation.From)
	for _, r := range slices.Backward(revisions.list(tx.State, under(fleet.Name))) {
		if r.Number == fleet.Probation.From || !r.Same(current) && !r.SameProcess(current) {
			break
		}
		markFailed(tx, *r) // those just before it differ only in tags and the like, or by a restart
	}
	forgetSetbacks(tx, fleet.Name)
	var staying string
	switch {
	case from == nil || from.Same(current) && fleet.Rollout == nil:
		staying = "there is no other that is known to work"
	case hasData(current):
		staying = keptForData(fleet)
	case fleet.Rollout != nil && fleet.Rollout.Paused:
		staying = "its rollout is paused"
	default:
		rollBackUnasked(tx, fleet, from, fleet.Probation.Verdict+"; the last failure was "+fleet.LastFailure)
		return
	}
	keepFailed(tx, fleet, staying)
}

func keptForData(fleet *structs.Application) string {
	return fmt.Sprintf("old code may not suit its data; `muster rollback %s` goes back", fleet.Name)
}

// keepFailed stores a fleet that has a verdict, and is not rolled back.
func keepFailed(tx *tx, fleet *structs.Application, reason string) {
	fleet.Probation.Verdict += "; it stays, since " + reason
	note(tx, fleet, "revision %d has failed: %s", fleet.Revision, fleet.Probation.Verdict)
	applications.put(tx, fleet)
}

// noteRecovery forgets a fleet's crashes and lifts its verdict, and reports whether that is due.
// The fault was then elsewhere, such as in a database that was down.
func noteRecovery(tx *tx, fleet *structs.Application) bool {
	if due := fleet.RecoversAt(tx.LiveContainers(fleet.Name)); due == 0 || due > tx.now {
		return false
	}
	if fleet.Crashes = (structs.Crashes{}); fleet.Probation.Failed() {
		fleet.Probation = &structs.Probation{From: fleet.Probation.From}
		timeProbation(tx, fleet)
		current := revisions.edit(tx, revisionKey(fleet.Name, fleet.Revision))
		current.Failed = false
		revisions.put(tx, current)
		note(tx, fleet, "the containers of revision %d have outlived those that failed, so it is on probation again", fleet.Revision)
	}
	return true
}

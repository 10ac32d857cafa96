package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Steer restarts an application, or rolls back, promotes, pauses or resumes a fleet.
var Steer = newCommand(55, "steer a rollout", 1, func(tx *tx, in *wire.Steering) (out wire.Steered, _ error) {
	app, err := editApplication(tx, in.Name)
	switch {
	case err != nil:
	case app.Deleting:
		err = beingDeleted(app)
	case in.Expect != 0 && in.Expect != app.Revision:
		err = structs.UnexpectedRevision(app.Kind, app.Name, app.Revision, in.Expect)
	case app.Kind == structs.Job && in.Steer == wire.SteerRestart:
		out.Message, out.Others, err = rerun(tx, app)
	case app.Kind == structs.Job && in.Steer == wire.SteerRetry && tx.Format() >= structs.Format2:
		out.Message, err = retryPipeline(tx, app.Name)
		out.Kind, out.Revision = app.Kind, app.Revision
		return out, err
	case in.Steer == wire.SteerRetry && tx.Format() >= structs.Format2:
		err = structs.Errorf(structs.Invalid, "%s %q is no job, so it has no failed part to run again; leave out -failed", app.Kind, app.Name)
	case app.Kind != structs.Fleet:
		err = structs.Errorf(structs.Invalid, "%s %q is not a fleet, so it has no rollout to %s", app.Kind, app.Name, in.Steer)
	case in.Steer == wire.SteerRestart:
		out.Message, err = restart(tx, app)
	case in.Steer == wire.SteerRollback:
		out.Message, err = rollBack(tx, app, in.Revision)
	default:
		out.Message, err = steerRollout(app, in.Steer)
	}
	if err != nil {
		return wire.Steered{}, err
	}
	note(tx, app, "%s", out.Message)
	putDesired(tx, app)
	out.Kind, out.Revision = app.Kind, app.Revision
	return out, nil
})

// revive lets an application that was stopped or has ended back into its queue.
func revive(tx *tx, app *structs.Application) error {
	if app.HasWorkAhead() {
		return nil
	}
	app.Stopped, app.Force = false, false
	return tx.admit(app)
}

func rerun(tx *tx, job *structs.Application) (message string, others int, _ error) {
	if job.Stopped && job.Scheduled() {
		job.FiredAt = tx.now
	}
	err := revive(tx, job)
	beginAttempt(tx, job)
	later, message := tx.RestartedWith(job.Name), fmt.Sprintf("began attempt %d", job.Attempt)
	if err != nil || len(later) == 0 {
		return message, 0, err
	}
	return fmt.Sprintf("%s, with %s of its pipeline", message, structs.Plural(len(later), "more job")), len(later), beginSteps(tx, later, job.Name)
}

func restart(tx *tx, fleet *structs.Application) (string, error) {
	next, trusted := *tx.revision(fleet.Name, fleet.Revision), fleet.Rollout == nil || fleet.Rollout.Promoted
	next.Restart = fleet.Revision + 1
	if revise(tx, fleet, next, "restart"); fleet.Rollout != nil {
		fleet.Rollout.Promoted = trusted
	}
	return fmt.Sprintf("restarting, as revision %d", fleet.Revision), revive(tx, fleet)
}

func rollBack(tx *tx, fleet *structs.Application, revision int) (string, error) {
	target, err := tx.rollbackTarget(fleet, revision)
	if err != nil {
		return "", err
	}
	if target.EveryNode != fleet.EveryNode {
		return "", structs.Errorf(structs.Conflict, "every_node has changed since revision %d of fleet %q, and a rollback does not restore the count; apply that revision's file instead",
			target.Number, fleet.Name)
	}
	reject(tx, fleet, target)
	goBack(tx, fleet, target)
	return fmt.Sprintf("rolling back to revision %d, as revision %d%s", target.Number, fleet.Revision, tx.staleValues(target)), nil
}

// reject keeps the revision that a person rolls back from, and its copies, from being gone back to by default.
func reject(tx *tx, fleet *structs.Application, target *structs.Revision) {
	current := tx.revision(fleet.Name, fleet.Revision)
	if tx.Format() < structs.Format2 || current.Same(target) {
		return
	}
	for _, r := range revisions.list(tx.State, under(fleet.Name)) {
		if r.Same(current) {
			r = new(*r)
			r.Rejected = true
			revisions.put(tx, r)
		}
	}
}

// staleValues is a clause that names the keys whose values a revision has and KV no longer does, or "".
func (s *State) staleValues(r *structs.Revision) string {
	stale := slices.DeleteFunc(r.Template.ProcessKeys(), func(key string) bool {
		now := kv.get(s, key)
		return now != nil && string(now.Value) == r.Template.Resolved.Values[key]
	})
	if len(stale) == 0 || s.Format() < structs.Format2 {
		return ""
	}
	return fmt.Sprintf("; it brings back the old value of %q, which has since changed in KV; apply that revision's file to use the new one", stale)
}

// RollbackTemplates returns what a rollback would leave and what it would go to, or nil if it would be refused.
func (s *State) RollbackTemplates(name string, revision int) (current, target *structs.Template) {
	if fleet := s.Application(name); fleet != nil {
		if r, err := s.rollbackTarget(fleet, revision); err == nil {
			return s.Template(name, fleet.Revision), &r.Template
		}
	}
	return nil, nil
}

func (s *State) rollbackTarget(fleet *structs.Application, revision int) (*structs.Revision, error) {
	if revision == 0 && fleet.Rollout != nil && fleet.Rollout.From != fleet.Revision {
		revision = fleet.Rollout.From
	}
	current := s.revision(fleet.Name, fleet.Revision)
	var kept []int
	for _, e := range slices.Backward(revisions.list(s, under(fleet.Name))) {
		if e.Number == fleet.Revision {
			continue
		}
		if kept = append(kept, e.Number); e.Number == revision || revision == 0 && !e.Failed && !e.Rejected && !e.Same(current) {
			return e, nil
		}
	}
	if revision == 0 || len(kept) == 0 {
		return nil, structs.Errorf(structs.Conflict,
			"fleet %q has no earlier revision that differs, did not fail and was not rolled back from; `muster revisions %[1]s` lists them", fleet.Name)
	}
	return nil, structs.Errorf(structs.NotFound, "fleet %q is at revision %d, and can go back to one of %v, not to %d", fleet.Name, fleet.Revision, kept, revision)
}

// goBack makes a copy of an earlier revision the current one. It needs no promotion.
func goBack(tx *tx, fleet *structs.Application, target *structs.Revision) {
	revise(tx, fleet, *target, fmt.Sprintf("rollback to %d", target.Number))
	allowMoves(tx, fleet.Name, nil)
	fleet.Awaiting = nil
	_ = followRevision(tx, fleet) // the volumes had that room before
	if fleet.EveryNode {
		fleet.Count = tx.countSuited(fleet)
	}
	// There is no going back from going back: not to the same again, nor to what was left.
	isNoWayOut := func(from int) bool {
		r := tx.revision(fleet.Name, from)
		return from == target.Number || r != nil && r.Rejected
	}
	if r := fleet.Rollout; r != nil {
		if fleet.Rollout = (&structs.Rollout{From: r.From, Promoted: true}); isNoWayOut(r.From) {
			fleet.Rollout.From = fleet.Revision
		}
	}
	if p := fleet.Probation; p != nil && isNoWayOut(p.From) {
		fleet.Probation = new(*p)
		fleet.Probation.From = 0
	}
}

func steerRollout(fleet *structs.Application, steer wire.Steer) (string, error) {
	if fleet.Rollout == nil {
		return "", structs.Errorf(structs.Conflict, "fleet %q has no rollout to %s: revision %d has no other to replace", fleet.Name, steer, fleet.Revision)
	}
	r := new(*fleet.Rollout)
	fleet.Rollout, r.StalledSince = r, 0
	switch {
	case steer == wire.SteerPause, steer == wire.SteerResume:
		r.Paused = steer == wire.SteerPause
	case steer != wire.SteerPromote:
		return "", structs.Errorf(structs.Invalid, "%q is not an order that a fleet takes", steer)
	case fleet.Update.Canaries == "":
		return "", structs.Errorf(structs.Conflict, "fleet %q has no canaries, so its rollout needs no promotion", fleet.Name)
	default:
		r.Promoted, r.Paused, r.AwaitsPromotion = true, false, false
	}
	return fmt.Sprintf("%sd revision %d", steer, fleet.Revision), nil
}

// abandon rolls back a revision that has missed its deadline.
func abandon(tx *tx, fleet *structs.Application) {
	status := tx.briefStatus(fleet)
	if tx.Format() < structs.Format2 {
		status.Waiting = fleet.Waiting + firstAdviceOnRoom(&status)
	}
	why := "no new container became ready in " + fleet.Update.Deadline.String()
	if detail := cmp.Or(status.Unready, status.Waiting, status.LastFailure); detail != "" {
		why += "; " + detail
	}
	markFailed(tx, *tx.revision(fleet.Name, fleet.Revision))
	if fleet.Rollout.Irreversible {
		fleet.Probation = &structs.Probation{From: fleet.Rollout.From, Verdict: why}
		keepFailed(tx, fleet, keptForData(fleet))
		return
	}
	rollBackUnasked(tx, fleet, tx.revision(fleet.Name, fleet.Rollout.From), why)
}

// firstAdviceOnRoom is what servers of the first format store.
func firstAdviceOnRoom(s *view.ApplicationStatus) string {
	if s.Missing == 0 || s.Outdated == 0 || s.Ready+s.Outdated < s.Live || s.Crashes.RetryAt() != 0 {
		return ""
	}
	_, unavailable := s.Update.Pace(s.Count)
	return fmt.Sprintf("; or, if outdated containers hold the room, set update { unavailable = %d }", unavailable+1)
}

func rollBackUnasked(tx *tx, fleet *structs.Application, target *structs.Revision, why string) {
	record := &structs.RolledBack{Revision: fleet.Revision, To: target.Number, Why: why + tx.staleValues(target)}
	lastFailed, lastFailure := fleet.LastFailed, fleet.LastFailure
	goBack(tx, fleet, target)
	fleet.RolledBack, fleet.LastFailed, fleet.LastFailure = record, lastFailed, lastFailure
	note(tx, fleet, "%s", record)
	putDesired(tx, fleet)
}

// replaceInPlace gives the place of a container that has just ended to one of the current
// revision. As both happen in one command, nothing else can take the room or the ports.
func replaceInPlace(tx *tx, old *structs.Container) {
	fleet := tx.Application(old.Application)
	if fleet == nil || old.Drain == nil || !fleet.ReplacesInPlace(old) {
		return
	}
	if set := tx.VolumeSet(fleet.Name, old.Index); set != nil && set.IsFrozen() {
		return
	}
	if len(tx.Template(fleet.Name, fleet.Revision).Volumes) > 0 && !fleet.WantsIndex(old.Index) {
		return
	}
	if tx.Counts(fleet.Name).Active() >= fleet.Count || old.Revision != fleet.Revision && tx.hasItsCanaries(fleet) {
		return
	}
	name, _, _ := strings.Cut(old.ID, ".")
	p := wire.Placement{
		Container: fmt.Sprintf("%s.%d", name, fleet.Revision), Application: fleet.Name, Generation: fleet.Generation, Index: old.Index, Node: old.Node,
	}
	if old.Revision == fleet.Revision { // it was restarted, and perhaps not for the first time
		p.Container += fmt.Sprintf(".%d", tx.index)
	}
	if place(tx, p) {
		inheritPorts(tx, containers.edit(tx, p.Container), old.Lease)
		return
	}
	fleet = new(*fleet)
	note(tx, fleet, "%s cannot be replaced in place, since node %s or its queue does not take revision %d", old.ID, old.Node, fleet.Revision)
	applications.put(tx, fleet)
}

// hasItsCanaries can be true with a successor still due, if that one's node was silent for a while.
func (s *State) hasItsCanaries(fleet *structs.Application) bool {
	if fleet.Fallback() == 0 || fleet.Rollout.Promoted || fleet.Update.Canaries == "" {
		return false
	}
	return s.countsAt(fleet.Name, fleet.Revision).Active() >= fleet.Update.Canaries.Ceil(fleet.Count)
}

// inheritPorts gives a new container the numbers that its ports had in an old lease.
func inheritPorts(tx *tx, c *structs.Container, old structs.Lease) {
	app := tx.Application(c.Application)
	need := tx.NeedAt(app, tx.Need(app, c.Revision), c.Index)
	need.Ports = slices.Clone(need.Ports)
	release(tx, c)
	worker := workers.edit(tx, structs.Fold(c.Node))
	for i, port := range need.Ports {
		number := old.Port(port.Name)
		if port.Static != 0 || slices.ContainsFunc(need.Ports, func(p structs.Port) bool { return p.Static == number }) {
			continue
		}
		if need.Ports[i].Static = number; worker.Refuses(need) != structs.Fits {
			need.Ports[i].Static = 0
		}
	}
	c.Lease = worker.Grant(need)
	workers.put(tx, worker)
	putContainer(tx, c)
}

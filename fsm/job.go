package fsm

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var setbacks = newTable("setbacks", func(s *structs.Setback) string { return setbackKey(s.Application, s.Index) },
	func(tx *tx, s *structs.Setback) { touchApplication(tx, s.Application) })

func setbackKey(application string, index int) string { return join(application, sortable(index)) }

// nextSetback returns the record of a container's index with one more failure.
func nextSetback(tx *tx, c *structs.Container, exit structs.Exit) *structs.Setback {
	setback := &structs.Setback{Application: c.Application, Index: c.Index, Failures: 1, Exit: exit}
	if before := setbacks.get(tx.State, setbacks.key(setback)); before != nil {
		setback.Failures += before.Failures
	}
	return setback
}

func forgetSetbacks(tx *tx, job string) {
	for _, s := range setbacks.list(tx.State, under(job)) {
		setbacks.remove(tx, s)
	}
}

// beginAttempt has a job run all its indexes afresh. Its master removes what is left of the attempt before.
func beginAttempt(tx *tx, job *structs.Application) {
	job.Attempt++
	job.Progress, job.EndedAt, job.Idle = structs.Progress{}, 0, false
	job.LastFailed, job.LastFailure = "", ""
	forgetSetbacks(tx, job.Name)
	beginWait(tx, job)
}

// beginRun is beginAttempt, but for a job whose attempt has been waiting for this.
func beginRun(tx *tx, job *structs.Application) {
	if !job.Idle {
		beginAttempt(tx, job)
	}
	job.Idle = false
	beginWait(tx, job)
}

// reviseJob has a job whose work has changed start over: at once, or when it is next due.
func reviseJob(tx *tx, before, job *structs.Application, onDemand bool) {
	was, is := tx.revision(job.Name, before.Revision), tx.revision(job.Name, job.Revision)
	if was == nil || !was.SameProcess(is) || !reflect.DeepEqual(was.Terms, is.Terms) || job.Count != before.Count {
		beginAttempt(tx, job)
		job.Idle = true
	}
	if job.Idle = job.Idle && onDemand; !job.Scheduled() {
		job.FiredAt = 0
	} else if job.Schedule != before.Schedule || before.Stopped {
		job.FiredAt = tx.now
	}
}

// fire runs a scheduled job. Recording how far the schedule has been dealt with
// makes each time count once, whoever leads, and folds missed ones into one.
func fire(tx *tx, f wire.Firing) bool {
	job := applications.edit(tx, f.Application)
	if job == nil || job.Generation != f.Generation || !job.Scheduled() || job.Stopped || f.Due <= job.FiredAt {
		return false
	}
	job.FiredAt = max(f.Due, tx.now)
	later := tx.startedWith(job)[1:]
	if job.Schedule.Overlap == structs.OverlapSkip && tx.admit(job) == nil && (job.Unfinished() || slices.ContainsFunc(later, tx.isUnderWay)) {
		note(tx, job, "skipped a run, since the last has not ended")
	} else if refusal := tx.atomically(func() error { return beginOnSchedule(tx, new(*job), later) }); refusal != nil {
		note(tx, job, "skipped a run: %v", refusal)
	} else {
		return true
	}
	applications.put(tx, job)
	return true
}

// beginOnSchedule fails if a queue does not take the job, or one of the later steps of its pipeline.
func beginOnSchedule(tx *tx, job *structs.Application, later []*structs.Application) error {
	if err := tx.admit(job); err != nil {
		return err
	}
	beginRun(tx, job)
	note(tx, job, "began attempt %d on schedule", job.Attempt)
	putDesired(tx, job)
	return beginSteps(tx, later, job.Name)
}

// takeIndex hands one of a job's indexes to a new container, if it is due.
// Indexes that wait for the nodes of their volumes may be passed over.
func takeIndex(tx *tx, job *structs.Application, index int, hasVolumes bool) bool {
	p := &job.Progress
	for ; hasVolumes && p.Next < index && index < min(job.Count, p.Next+wire.MaxPlacements); p.Next++ {
		runAgain(job, p.Next, 0)
	}
	if i := slices.IndexFunc(p.Again, func(r structs.Rerun) bool { return r.Index == index && r.At <= tx.now }); i >= 0 {
		p.Again = slices.Concat(p.Again[:i], p.Again[i+1:])
		return true
	}
	if index != p.Next || index >= job.Count {
		return false
	}
	p.Next++
	return true
}

func runAgain(job *structs.Application, index int, at structs.Time) {
	job.Progress.Again = slices.Concat(job.Progress.Again, []structs.Rerun{{Index: index, At: at}})
}

// rerunIndex is for an index that has lost its container.
func rerunIndex(job *structs.Application, index int, at structs.Time) {
	if job.Gang {
		regroup(job, at)
	} else {
		runAgain(job, index, at)
	}
}

// accountForDrain settles the index of a job's container that is still active.
// Only a drain that ends it as failed counts against the index.
func accountForDrain(tx *tx, c *structs.Container, d structs.Drain) {
	job := applications.edit(tx, c.Application)
	if job == nil || job.Kind != structs.Job || job.Attempt != c.Attempt {
		return
	}
	switch d.Outcome {
	case structs.PhaseFailed:
		failIndex(tx, job, c, structs.Exit{Code: structs.ExitUnknown, Message: d.Reason}, d.Final)
	case structs.PhaseSucceeded:
		job.Progress.Succeeded++
		endIfDone(tx, job)
	default:
		rerunIndex(job, c.Index, 0)
	}
	applications.put(tx, job)
}

func accountForRun(tx *tx, job *structs.Application, c *structs.Container) {
	switch c.Outcome {
	case structs.PhaseSucceeded:
		job.Progress.Succeeded++
		endIfDone(tx, job)
	case structs.PhaseFailed:
		if lost := tx.silentRankBeside(c); lost != nil { // the others notice before its lost_after has passed
			regroup(job, 0)
			note(tx, job, "%s while node %s of rank %d was silent; the gang will run again", describeEnd(c), lost.Node, lost.Index)
		} else {
			failIndex(tx, job, c, *c.Process.Exit, false)
		}
	default:
		rerunIndex(job, c.Index, 0)
		note(tx, job, "%s; it will run again", describeEnd(c))
	}
}

func failIndex(tx *tx, job *structs.Application, c *structs.Container, exit structs.Exit, final bool) {
	setback := nextSetback(tx, c, exit)
	job.LastFailed, job.LastFailure = c.ID, describe(c, exit.String())
	failures := setback.Failures
	if job.Gang {
		failures = tx.failuresOf(job.Name) + 1
	}
	setback.Final = final || failures > job.Retries
	if setbacks.put(tx, setback); !setback.Final {
		delay := job.Backoff(failures)
		rerunIndex(job, c.Index, tx.now.Add(delay))
		note(tx, job, "%s; retry %d of %d in %s", job.LastFailure, failures, job.Retries, delay)
		return
	}
	if job.Progress.Failed++; job.Gang {
		failGang(tx, job, c.Index)
	}
	note(tx, job, "%s", job.LastFailure)
	endIfDone(tx, job)
}

func endIfDone(tx *tx, job *structs.Application) {
	if p := job.Progress; p.Succeeded+p.Failed == job.Count {
		job.EndedAt, job.Waiting, job.Missing = tx.now, "", 0
		note(tx, job, "ended: %d succeeded, %d failed", p.Succeeded, p.Failed)
	}
}

// Results says how each index of a job's current attempt stands, in order. It is
// empty for anything but a job, and outlasts the containers' records.
func (s *State) Results(name *structs.Named) (results []view.Result) {
	job := s.Application(name.Name)
	if job == nil || job.Kind != structs.Job {
		return nil
	}
	next := 0
	extend := func(r view.Result, end int) {
		if end == next {
			return
		}
		if n := len(results) - 1; n >= 0 && results[n].State == r.State && results[n].Failures == r.Failures && reflect.DeepEqual(results[n].Exit, r.Exit) {
			results[n].Last = end - 1
		} else {
			r.First, r.Last = next, end-1
			results = append(results, r)
		}
		next = end
	}
	plain, notable := view.Result{State: view.StateSucceeded}, s.notableIndexes(job)
	for _, index := range slices.Sorted(maps.Keys(notable)) {
		extend(plain, index)
		extend(notable[index], index+1)
	}
	extend(plain, job.Progress.Next)
	extend(view.Result{State: view.StatePending}, job.Count)
	s.nameLastFailed(job, results)
	return results
}

func (s *State) nameLastFailed(job *structs.Application, results []view.Result) {
	if setbacks.first(s, under(job.Name)) == nil {
		return
	}
	latest := make([]structs.Time, len(results))
	for c := range containersByApplication.scan(s, under(job.Name, endedPart)) {
		i, _ := slices.BinarySearchFunc(results, c.Index, func(r view.Result, index int) int { return cmp.Compare(r.Last, index) })
		if c.Attempt == job.Attempt && c.Outcome == structs.PhaseFailed && i < len(results) && c.EndedAt >= latest[i] {
			results[i].LastFailed, latest[i] = c.ID, c.EndedAt
		}
	}
}

// notableIndexes returns those that were handed out and have not simply succeeded.
func (s *State) notableIndexes(job *structs.Application) map[int]view.Result {
	notable := map[int]view.Result{}
	set := func(index int, state view.State) {
		r := notable[index]
		r.State = state
		notable[index] = r
	}
	for setback := range setbacks.scan(s, under(job.Name)) {
		notable[setback.Index] = view.Result{State: view.StateSucceeded, Failures: setback.Failures, Exit: &setback.Exit}
		if setback.Final {
			set(setback.Index, view.StateFailed)
		}
	}
	for _, rerun := range job.Progress.Again {
		set(rerun.Index, view.StatePending)
	}
	for _, c := range s.LiveContainers(job.Name) {
		if c.Active() && c.Attempt == job.Attempt {
			set(c.Index, view.StateRunning)
		}
	}
	return notable
}

package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	jobsByRun = applications.by(func(a *structs.Application) string {
		if a.Run == nil {
			return ""
		}
		return join(a.Run.Name, a.Name)
	})
	runsByJob = applications.by(func(a *structs.Application) string {
		if !a.IsRun() {
			return ""
		}
		return join(a.Run.Job, sortable(a.CreateIndex), a.Name)
	})
	runsByKey = applications.by(func(a *structs.Application) string {
		if !a.IsRun() || a.Run.Key == "" {
			return ""
		}
		return join(a.Run.Job, a.Run.Submitter, a.Run.Key)
	})
	sizeOfRuns      = newTally(applications, func(a *structs.Application) (string, runSize) { return clusterKey, runSizeOf(a) })
	sizeBySubmitter = newTally(applications, func(a *structs.Application) (string, runSize) { return join("user", a.ChargedUser()), runSizeOf(a) })
)

// runSize is what runs take of the state.
type runSize struct{ jobs, bytes int }

func runSizeOf(a *structs.Application) runSize {
	if a.Run == nil {
		return runSize{}
	}
	return runSize{1, a.Run.Bytes}
}

func (r runSize) exceeds(jobs, bytes int) bool { return r.jobs > jobs || r.bytes > bytes }

func (r runSize) Plus(other runSize) runSize {
	return runSize{r.jobs + other.jobs, r.bytes + other.bytes}
}
func (r runSize) Minus(other runSize) runSize {
	return runSize{r.jobs - other.jobs, r.bytes - other.bytes}
}

// SubmitRun copies a job and its pipeline, with the values given. The copies are jobs like any other, and a later change to the originals leaves them alone.
var SubmitRun = newCommand(130, "submit a run", structs.Format2, func(tx *tx, in *wire.RunRequest) (wire.Submitted, error) {
	if earlier := runsByKey.get(tx.State, join(in.Job, in.User, in.Key)); earlier != nil && tx.hasValues(earlier, in.Parameters) {
		return tx.submitted(earlier.Name, true), nil
	} else if earlier != nil {
		return wire.Submitted{}, structs.Errorf(structs.Conflict, "key %q has started run %s with other values; give the same ones, or another key", in.Key, earlier.Name)
	}
	jobs, err := jobsOfRun(tx, in)
	if err != nil {
		return wire.Submitted{}, err
	}
	names := map[string]string{}
	for _, job := range jobs {
		names[job.Name] = structs.RunName(job.Name, in.ID)
	}
	for _, job := range jobs {
		if err := copyForRun(tx, job, names, in); err != nil {
			return wire.Submitted{}, err
		}
	}
	return tx.submitted(names[in.Job], false), nil
})

// hasValues reports whether a run was given these. To leave one out is the same as to give its default.
func (s *State) hasValues(run *structs.Application, values map[string]string) bool {
	copies := jobsByRun.list(s, under(run.Name))
	originals := structs.Each(copies, func(job *structs.Application) *structs.Application { return s.Application(job.Run.Job) })
	for name, value := range values {
		if was, given := run.Run.Values[name]; given && was != value || !given && !s.allDeclare(copies, name, value) {
			return false
		}
	}
	for name, was := range run.Run.Values {
		if _, given := values[name]; !given && !s.allDeclare(originals, name, was) {
			return false
		}
	}
	return true
}

// allDeclare reports whether some of the jobs have a parameter, and all of those with that value.
func (s *State) allDeclare(jobs []*structs.Application, name, value string) (some bool) {
	for _, job := range jobs {
		if job == nil || job.Kind != structs.Job {
			continue
		}
		if has, declared := s.Template(job.Name, job.Revision).Parameters[name]; declared && has != value {
			return false
		} else if declared {
			some = true
		}
	}
	return some
}

// checkRoomForRun takes one of its jobs that is not yet on record.
func (s *State) checkRoomForRun(step *structs.Application) error {
	if own := sizeBySubmitter.get(s, join("user", step.Run.Submitter)).Plus(runSizeOf(step)); own.exceeds(structs.MaxSubmitterRunJobs, structs.MaxSubmitterRunBytes) {
		return structs.Errorf(structs.Overloaded, "the runs of user %q would have over %d jobs or %s of definitions; wait for some to end, or delete some",
			step.Run.Submitter, structs.MaxSubmitterRunJobs, structs.Bytes(structs.MaxSubmitterRunBytes))
	}
	if all := sizeOfRuns.get(s, clusterKey).Plus(runSizeOf(step)); all.exceeds(structs.MaxRunJobs, structs.MaxRunBytes) {
		return structs.Errorf(structs.Overloaded, "the runs on record would have over %d jobs or %s of definitions; wait for some to end, or delete some",
			structs.MaxRunJobs, structs.Bytes(structs.MaxRunBytes))
	}
	return nil
}

// jobsOfRun returns the job, those that it starts, and those before any of them that would not run by themselves.
func jobsOfRun(tx *tx, in *wire.RunRequest) ([]*structs.Application, error) {
	first, err := editApplication(tx, in.Job)
	switch {
	case err != nil:
		return nil, err
	case first.Kind != structs.Job:
		return nil, structs.Errorf(structs.Invalid, "%s %q is no job, so it cannot be submitted", first.Kind, first.Name)
	case first.Run != nil:
		return nil, structs.Errorf(structs.Invalid, "%q is a run of job %q; submit that, or `muster restart %[1]s`", first.Name, first.Run.Job)
	}
	onDemand := tx.onDemand(&wire.Submission{})
	jobs := reach(tx.startedWith(first), func(job *structs.Application) []*structs.Application {
		return slices.DeleteFunc(tx.stepsBefore(job), func(before *structs.Application) bool { return !onDemand(before.Name) })
	})
	declared := map[string]string{}
	for _, job := range jobs {
		template := tx.Template(job.Name, job.Revision)
		if maps.Copy(declared, template.Parameters); job.Stopped {
			return nil, structs.Errorf(structs.Conflict, "job %q is stopped, so it takes no run; apply it again first", job.Name)
		} else if len(template.Volumes) > 0 || template.IsAttended() {
			return nil, structs.Errorf(structs.Invalid, "job %q has volumes, a terminal or an input, which no run can have; use `muster restart %s` instead", job.Name, in.Job)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.Parameters)) {
		if _, known := declared[name]; !known {
			all := slices.Sorted(maps.Keys(declared))
			return nil, structs.Errorf(structs.Invalid, "job %q has no parameter %s; it has %.500s.%s", in.Job, name, cmp.Or(strings.Join(all, ", "), "none"), structs.DidYouMean(name, all))
		}
	}
	return jobs, nil
}

// copyForRun takes the names of the run's jobs, by those of their originals.
func copyForRun(tx *tx, job *structs.Application, names map[string]string, in *wire.RunRequest) error {
	r := new(*tx.revision(job.Name, job.Revision))
	r.Application, r.Number, r.Cause, r.CreatedAt, r.Author = names[job.Name], 1, fmt.Sprintf("submitted, from revision %d of %s", job.Revision, job.Name), tx.now, tx.author
	r.Template.Parameters = maps.Clone(r.Template.Parameters)
	for name, value := range in.Parameters {
		if _, declared := r.Template.Parameters[name]; declared {
			r.Template.Parameters[name] = value
		}
	}
	step := &structs.Application{
		Name: r.Application, Kind: structs.Job, Queue: job.Queue, Count: job.Count, CountGiven: true, Options: job.Options, User: job.User,
		Priority: job.Priority, Labels: job.Labels, Placing: job.Placing, Batch: job.Batch, Gang: job.Gang, Revision: 1, Attempt: 1, CreatedAt: tx.now,
		Run: &structs.RunStep{Name: names[in.Job], Job: job.Name, Submitter: in.User, Bytes: structs.Stored.Size(&r.Template)},
	}
	if step.Schedule = (structs.Schedule{}); step.IsRun() {
		step.Run.Key, step.Run.Values = in.Key, in.Parameters
	}
	step.After = structs.Each(job.After, func(name string) string { return cmp.Or(names[name], name) })
	if err := tx.checkRoomForRun(step); err != nil {
		return err
	} else if tx.Application(step.Name) != nil {
		return structs.Errorf(structs.Conflict, "the name %q is taken; submit again, or shorten the name of job %q if another starts as it does", step.Name, job.Name)
	} else if err := tx.admit(step); err != nil {
		return err
	}
	revisions.put(tx, r)
	beginWait(tx, step)
	note(tx, step, "%s", r.Cause)
	putDesired(tx, step)
	return nil
}

func (tx *tx) submitted(run string, repeated bool) wire.Submitted {
	return wire.Submitted{Name: run, Repeated: repeated, Jobs: structs.Each(jobsByRun.list(tx.State, under(run)), func(job *structs.Application) wire.Applied {
		return wire.Applied{Kind: job.Kind, Name: job.Name, Action: "created", Revision: job.Revision, SpecIndex: job.SpecIndex, At: tx.now}
	})}
}

// Runs lists those of a job that are on record, oldest first.
func (s *State) Runs(job *structs.Named) []view.Run {
	return structs.Each(runsByJob.list(s, under(job.Name)), func(first *structs.Application) view.Run {
		run := s.sumUp(jobsByRun.list(s, under(first.Name)))
		run.Name, run.Job, run.Queue, run.Submitter, run.Key, run.Parameters = first.Name, first.Run.Job, first.Queue, first.Run.Submitter, first.Run.Key, first.Run.Values
		return run
	})
}

// sumUp takes a run for ended once all that is left of it waits for a job of its own that has failed.
func (s *State) sumUp(jobs []*structs.Application) view.Run {
	run, isOver, hasBegun := view.Run{Jobs: len(jobs), CreatedAt: jobs[0].CreatedAt, State: view.StateSucceeded}, true, false
	for _, job := range jobs {
		status := s.countedStatus(job)
		isOver = isOver && status.Live == 0 && !job.HasWorkAhead()
		hasBegun, run.EndedAt = hasBegun || status.Running > 0 || job.EndedAt != 0, max(run.EndedAt, job.CreatedAt, spentAt(job))
		switch {
		case status.State == view.StateSucceeded:
			run.Succeeded++
		case status.State == view.StateStopped:
			run.State = view.StateStopped
		case run.State != view.StateStopped:
			run.State = view.StateFailed
		}
	}
	if !isOver {
		if run.State, run.EndedAt = view.StatePending, 0; hasBegun {
			run.State = view.StateRunning
		}
	}
	return run
}

// How long, and how many, ended runs are kept. They also take no more than half of what all runs, and each submitter's, may.
const (
	keepRuns     = 24 * structs.Hour
	maxEndedRuns = 1000
)

// expiredRuns yields the removal of each whole run, since its jobs wait for each other's records.
func (s *State) expiredRuns(now structs.Time) iter.Seq[reaping] {
	type ended struct {
		jobs []*structs.Application
		at   structs.Time
	}
	return func(yield func(reaping) bool) {
		var all []ended
		jobsByRun.skipScan(s, "", func(job *structs.Application) string {
			jobs := jobsByRun.list(s, under(job.Run.Name))
			if at := s.sumUp(jobs).EndedAt; at != 0 {
				all = append(all, ended{jobs, at})
			}
			return under(job.Run.Name)
		})
		slices.SortStableFunc(all, func(a, b ended) int { return cmp.Compare(b.at, a.at) })
		var size runSize
		bySubmitter := map[string]runSize{}
		for i, run := range all {
			submitter := run.jobs[0].Run.Submitter
			for _, job := range run.jobs {
				size, bySubmitter[submitter] = size.Plus(runSizeOf(job)), bySubmitter[submitter].Plus(runSizeOf(job))
			}
			isSurplus := i >= maxEndedRuns || size.exceeds(structs.MaxRunJobs/2, structs.MaxRunBytes/2) ||
				bySubmitter[submitter].exceeds(structs.MaxSubmitterRunJobs/2, structs.MaxSubmitterRunBytes/2)
			if age := now.Sub(run.at); (age > keepRuns || isSurplus && age > keepAnything) && !yield(func(tx *tx) {
				for _, job := range run.jobs {
					removeApplication(tx, job)
				}
			}) {
				return
			}
		}
	}
}

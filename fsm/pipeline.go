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

// A pipeline is the jobs of one user that After joins. If its first job runs on a schedule or is submitted, so do those after it.

// followers has a sum for each name in each application's After, and so serves as an index of that.
var followers = newCounts(applications, func(app *structs.Application) (string, map[string]int) {
	if len(app.After) == 0 {
		return "", nil
	}
	edges := make(map[string]int, len(app.After))
	for _, name := range app.After {
		edges[join(name, app.Name)] = 1
	}
	return "", edges
}, func(a, b *structs.Application) bool { return slices.Equal(a.After, b.After) })

// Followers returns the applications that come right after the named one.
func (s *State) Followers(name string) (apps []*structs.Application) {
	for follower := range followers.scan(s, under(name)) {
		apps = append(apps, s.Application(follower))
	}
	return apps
}

func (s *State) stepsAfter(job *structs.Application) []*structs.Application {
	return slices.DeleteFunc(s.Followers(job.Name), func(other *structs.Application) bool { return !job.InPipelineWith(other) })
}

func (s *State) stepsBefore(job *structs.Application) []*structs.Application {
	return slices.DeleteFunc(structs.Each(job.After, s.Application), func(other *structs.Application) bool { return !job.InPipelineWith(other) })
}

// reach returns the jobs, and then all that next leads to from them, each once.
func reach(jobs []*structs.Application, next func(*structs.Application) []*structs.Application) []*structs.Application {
	seen := map[string]bool{}
	for _, job := range jobs {
		seen[job.Name] = true
	}
	for i := 0; i < len(jobs); i++ { // the list grows
		for _, job := range next(jobs[i]) {
			if !seen[job.Name] {
				seen[job.Name], jobs = true, append(jobs, job)
			}
		}
	}
	return jobs
}

// Pipeline returns the named job, first, and the others of its pipeline. It is empty for anything but a job.
func (s *State) Pipeline(name string) []*structs.Application {
	job := s.Application(name)
	if job == nil || job.Kind != structs.Job {
		return nil
	}
	if job.Run != nil { // one may have been deleted from between the others
		others := slices.DeleteFunc(jobsByRun.list(s, under(job.Run.Name)), func(other *structs.Application) bool { return other == job })
		return slices.Insert(others, 0, job)
	}
	return reach([]*structs.Application{job}, func(job *structs.Application) []*structs.Application {
		return append(s.stepsBefore(job), s.stepsAfter(job)...)
	})
}

// Steps sums up a job's pipeline, by name.
func (s *State) Steps(name *structs.Named) []view.Step {
	steps := structs.Each(s.Pipeline(name.Name), func(job *structs.Application) view.Step {
		step := view.Step{
			Name: job.Name, Queue: job.Queue, State: s.countedStatus(job).State, Revision: job.Revision, After: job.After,
			Count: job.Count, Succeeded: job.Progress.Succeeded, Failed: job.Progress.Failed, Note: job.Waiting,
		}
		if step.State == view.StateFailed {
			step.Note = job.LastFailure
		}
		return step
	})
	slices.SortFunc(steps, func(a, b view.Step) int { return cmp.Compare(a.Name, b.Name) })
	return steps
}

// onDemand returns a test of whether a job runs only on a schedule or when it is submitted, as it would be with the submission applied.
func (s *State) onDemand(in *wire.Submission) func(name string) bool {
	applied := map[string]*structs.Application{}
	for i := range in.Specs {
		spec := &in.Specs[i]
		applied[spec.Name] = &structs.Application{
			Kind: spec.Kind, Options: spec.Options, Batch: spec.Batch, Parameterized: len(spec.Template.Parameters) > 0, Transient: spec.Transient,
			User: cmp.Or(s.Application(spec.Name), &structs.Application{User: in.User}).User,
		}
	}
	find := func(name string) *structs.Application { return cmp.Or(applied[name], s.Application(name)) }
	var test func(name string) bool
	known := map[string]bool{}
	test = func(name string) bool {
		if _, asked := known[name]; !asked {
			job := find(name)
			known[name] = false // a cycle is refused later
			known[name] = job.Scheduled() || job.Parameterized || !job.Transient &&
				slices.ContainsFunc(job.After, func(before string) bool { return job.InPipelineWith(find(before)) && test(before) })
		}
		return known[name]
	}
	return test
}

// startedWith returns a job, first, and those that each of its runs starts. One with a schedule keeps to that, and one that is stopped stays so.
func (s *State) startedWith(job *structs.Application) []*structs.Application {
	return reach([]*structs.Application{job}, func(job *structs.Application) []*structs.Application {
		return slices.DeleteFunc(s.stepsAfter(job), func(next *structs.Application) bool { return next.Scheduled() || next.Stopped || next.Transient })
	})
}

// RestartedWith returns the other jobs that run again when the named one does.
func (s *State) RestartedWith(name string) []*structs.Application {
	switch job := s.Application(name); {
	case job == nil || job.Kind != structs.Job:
	case job.IsRun():
		return s.Pipeline(name)[1:]
	case job.Run != nil || s.onDemand(&wire.Submission{})(name):
		return s.startedWith(job)[1:]
	}
	return nil
}

// isOnSchedule reports whether a job has a schedule, or comes after one of its pipeline that has.
func (s *State) isOnSchedule(job *structs.Application) bool {
	return slices.ContainsFunc(reach([]*structs.Application{job}, s.stepsBefore), (*structs.Application).Scheduled)
}

// checkSchedules refuses a pipeline in which a schedule starts a job that then waits for one which runs only when it is submitted.
func (s *State) checkSchedules(specs []structs.Spec) error {
	checked := map[string]bool{}
	for i := range specs {
		if checked[specs[i].Name] {
			continue
		}
		var scheduled, parameterized []*structs.Application
		for _, job := range s.Pipeline(specs[i].Name) {
			if checked[job.Name] = true; job.Scheduled() {
				scheduled = append(scheduled, job)
			} else if job.Parameterized {
				parameterized = append(parameterized, job)
			}
		}
		scheduled = reach(scheduled, s.stepsAfter)
		onlySubmitted := map[string]bool{}
		for _, job := range reach(parameterized, s.stepsAfter) {
			onlySubmitted[job.Name] = true
		}
		for _, job := range scheduled {
			delete(onlySubmitted, job.Name)
		}
		for _, job := range scheduled {
			if at := slices.IndexFunc(job.After, func(name string) bool { return onlySubmitted[name] }); at >= 0 && !job.Transient {
				return structs.Errorf(structs.Invalid, "job %q: %v", job.Name, structs.FieldPath{"after"}.Refuse(
					"a schedule starts it, and it would then wait for ever for job %q, which runs only when it is submitted; "+
						"have that job come after the scheduled one, give it a schedule, or take it out of after", job.After[at]))
			}
		}
	}
	return nil
}

// orderWarnings names the jobs of other pipelines that an application would wait for in vain, since a submit runs only their copies.
func (s *State) orderWarnings(app *structs.Application) (warnings []string) {
	onDemand := s.onDemand(&wire.Submission{})
	for _, name := range app.After {
		if job := s.Application(name); job != nil && job.Idle && onDemand(name) && !app.InPipelineWith(job) && !s.isOnSchedule(job) {
			warnings = append(warnings, fmt.Sprintf("it would wait for job %s, of which a submit runs only copies; give that a schedule, or run it with `muster restart %[1]s`", name))
		}
	}
	return warnings
}

// isUnderWay reports whether a job runs or is about to. One that waits for a job that has failed, or is not due, is not.
func (s *State) isUnderWay(job *structs.Application) bool {
	return job.Unfinished() && s.WaitOf(job).For == ""
}

// beginSteps has jobs run afresh, each once what it comes after is done.
func beginSteps(tx *tx, jobs []*structs.Application, first string) error {
	for _, job := range jobs {
		if job = new(*job); job.Deleting {
			return beingDeleted(job)
		} else if err := revive(tx, job); err != nil {
			return err
		}
		beginRun(tx, job)
		note(tx, job, "began attempt %d with job %s", job.Attempt, first)
		putDesired(tx, job)
	}
	return nil
}

// maxResumed is how many failed indexes of one job can run again alone. With more, all of them do, which keeps its record small.
const maxResumed = 4096

// retryPipeline runs again what has failed, or in a run was stopped. What has succeeded stays so, and what waits goes on waiting.
func retryPipeline(tx *tx, name string) (message string, _ error) {
	var retried []string
	for _, job := range tx.Pipeline(name) {
		job = new(*job)
		hasFailed := job.EndedAt != 0 && job.Progress.Failed > 0
		if job.Deleting || !hasFailed && (job.Run == nil || !job.Stopped || job.EndedAt != 0) {
			if job.Unfinished() && job.IsHeldBackByItsRun() {
				if err := tx.admit(job); err != nil {
					return "", err
				}
			}
			job.Obstacle = ""
			applications.put(tx, job)
			continue
		}
		if err := revive(tx, job); err != nil {
			return "", err
		}
		resume(tx, job)
		note(tx, job, "runs again what did not succeed")
		putDesired(tx, job)
		retried = append(retried, job.Name)
	}
	if len(retried) == 0 {
		return "", structs.Errorf(structs.Conflict, "no job in the pipeline of %q has failed; `muster restart %[1]s` runs it again from the start", name)
	}
	return fmt.Sprintf("runs again from %.500s", strings.Join(retried, ", ")), nil
}

func resume(tx *tx, job *structs.Application) {
	if job.Gang || job.Progress.Failed > maxResumed {
		beginAttempt(tx, job)
		return
	}
	again := slices.Clone(job.Progress.Again)
	for _, setback := range setbacks.list(tx.State, under(job.Name)) {
		if setback.Final {
			again = append(again, structs.Rerun{Index: setback.Index})
			setbacks.remove(tx, setback)
		}
	}
	job.Progress.Again, job.Progress.Failed, job.EndedAt, job.LastFailed, job.LastFailure = again, 0, 0, "", ""
	beginWait(tx, job)
}

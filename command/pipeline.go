package command

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"

	"github.com/muster-cluster/muster/structs"
)

// How many steps and runs are listed without -all, and how deep a tree is drawn.
const shownSteps, shownRuns, maxTreeDepth = 50, 20, 12

// awaitJobs is awaitApplications for a pipeline, where one failure holds back many.
func (in *invocation) awaitJobs(name string, jobs []api.Applied) error {
	failures := slices.DeleteFunc(in.awaitEach(in.ctx, jobs), func(err error) bool { return err == nil })
	causes := slices.DeleteFunc(slices.Clone(failures), func(err error) bool { return errors.Is(err, api.ErrHeldBack) })
	if len(causes) == 0 || len(causes) == len(failures) {
		return errors.Join(failures...)
	}
	return errors.Join(append(causes, fmt.Errorf("that holds back %s; `muster restart -failed %s` goes on from there", structs.Plural(len(failures)-len(causes), "job"), name))...)
}

// awaitPipeline waits for the named job, and the others of its pipeline that have yet to end.
func (in *invocation) awaitPipeline(name string) error {
	steps, _, err := in.client.Pipeline(in.ctx, name, api.Query{})
	if err != nil {
		return err
	}
	var jobs []api.Applied
	for _, s := range steps {
		if s.Name == name || s.State == api.StatePending || s.State == api.StateRunning || s.State == api.StateFailed {
			jobs = append(jobs, api.Applied{Name: s.Name, Revision: s.Revision})
		}
	}
	return in.awaitJobs(name, jobs)
}

// stepRow is a step with its place in the tree.
type stepRow struct {
	api.Step
	branch string
	// others are what it comes after, beside the job that it is drawn under.
	others []string
}

// asTree puts each step under the last of those that it comes after, so that it is below all of them.
func asTree(steps []api.Step) (rows []stepRow) {
	followers, waitsFor := map[string][]api.Step{}, map[string]int{}
	for _, s := range steps {
		followers[s.Name] = nil
	}
	for _, s := range steps {
		for _, name := range s.After {
			if _, isStep := followers[name]; isStep {
				followers[name], waitsFor[s.Name] = append(followers[name], s), waitsFor[s.Name]+1
			}
		}
	}
	var (
		depths []int
		draw   func(s api.Step, parent string, depth int)
	)
	draw = func(s api.Step, parent string, depth int) {
		rows = append(rows, stepRow{Step: s, others: slices.DeleteFunc(slices.Clone(s.After), func(name string) bool { return name == parent && depth <= maxTreeDepth })})
		depths = append(depths, min(depth, maxTreeDepth))
		for _, next := range followers[s.Name] {
			if waitsFor[next.Name]--; waitsFor[next.Name] == 0 {
				draw(next, s.Name, depth+1)
			}
		}
	}
	for _, first := range slices.DeleteFunc(slices.Clone(steps), func(s api.Step) bool { return waitsFor[s.Name] > 0 }) {
		draw(first, "", 0)
	}
	for i, lines := range branches(depths) {
		rows[i].branch = lines
	}
	return rows
}

func (in *invocation) showSteps(steps []api.Step, all bool) {
	if len(steps) < 2 {
		return
	}
	counts, rows := map[api.State]int{}, asTree(steps)
	for _, s := range steps {
		counts[s.State]++
	}
	in.say("\nPipeline of %d jobs: %s", len(steps), strings.Join(structs.Each(slices.Sorted(maps.Keys(counts)), func(s api.State) string {
		return fmt.Sprintf("%d %s", counts[s], s)
	}), ", "))
	t, hidden := newTable(in.stdout, "Job", "State", "Succeeded", "Also after", "Note"), 0
	for i, r := range rows {
		if !all && i >= shownSteps && r.State != api.StateFailed {
			hidden++
			continue
		}
		others := strings.Join(r.others, ", ")
		if len(r.others) > 3 {
			others = fmt.Sprintf("%s and %d more", r.others[0], len(r.others)-1)
		}
		t.row(r.branch+r.Name, string(r.State), fmt.Sprintf("%d of %d", r.Succeeded, r.Count), cmp.Or(others, "-"), r.Note)
	}
	if t.end(); hidden > 0 {
		in.say("and %d more; -all lists them", hidden)
	}
}

func (in *invocation) showRuns(runs []api.Run, all bool) {
	shown := runs
	if len(runs) == 0 {
		return
	} else if !all {
		shown = runs[max(len(runs)-shownRuns, 0):]
	}
	in.say("")
	t := newTable(in.stdout, "Run", "State", "Jobs", "Submitter", "Age", "Parameters")
	for _, r := range shown {
		t.row(r.Name, string(r.State), fmt.Sprintf("%d of %d", r.Succeeded, r.Jobs), cmp.Or(r.Submitter, "-"), age(r.CreatedAt), fmt.Sprintf("%.200s", joinPairs(r.Parameters)))
	}
	if t.end(); len(shown) < len(runs) {
		in.say("and %d older runs; -all lists them", len(runs)-len(shown))
	}
}

// pipelineOf does without them on a cluster that is too old to have any.
func (in *invocation) pipelineOf(app *api.Application) (steps []api.Step, runs []api.Run) {
	if app.Kind == api.Job {
		steps, _, _ = in.client.Pipeline(in.ctx, app.Name, api.Query{})
		runs, _, _ = in.client.Runs(in.ctx, app.Name, api.Query{})
	}
	if len(steps) < 2 {
		steps = nil
	}
	return steps, runs
}

// runsOfSeveral returns, by name, the runs among the applications that have more than one job.
func (in *invocation) runsOfSeveral(apps []api.Application) map[string]api.Run {
	jobs, runs := map[string]int{}, map[string]api.Run{}
	for _, app := range apps {
		if app.Run != nil {
			jobs[app.Run.Name]++
		}
	}
	for _, app := range apps {
		if _, known := runs[app.Name]; jobs[app.Name] > 1 && !known {
			all, _, _ := in.client.Runs(in.ctx, app.Run.Job, api.Query{}) // without them, each job is shown by itself
			for _, run := range slices.DeleteFunc(all, func(r api.Run) bool { return r.Jobs == 1 }) {
				runs[run.Name] = run
			}
		}
	}
	return runs
}

// showRunOf says how a whole run stands, before its first job.
func (in *invocation) showRunOf(app *api.Application) {
	if !app.IsRun() {
		return
	}
	runs, _, _ := in.client.Runs(in.ctx, app.Run.Job, api.Query{}) // the rest stands without them
	if i := slices.IndexFunc(runs, func(r api.Run) bool { return r.Name == app.Name && r.Jobs > 1 }); i >= 0 {
		in.say("run %s: %s, %s", app.Name, runs[i].State, runProgress(runs[i]))
	}
}

func runProgress(r api.Run) string {
	return fmt.Sprintf("%d of %d jobs succeeded", r.Succeeded, r.Jobs)
}

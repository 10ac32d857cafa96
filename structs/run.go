package structs

import (
	"cmp"
	"strings"
)

// Limits of the runs that are on record, finished ones included.
const (
	MaxRunJobs  = 20_000
	MaxRunBytes = 128 << 20
	// One submitter may have a quarter of each, so that none can shut the others out.
	MaxSubmitterRunJobs  = MaxRunJobs / 4
	MaxSubmitterRunBytes = MaxRunBytes / 4
)

// RunStep marks a job that was copied for a run.
type RunStep struct {
	// Name is the run's, and that of the copy of the job that was submitted.
	Name string `codec:"name"`
	// Job is the one that this is a copy of.
	Job string `codec:"job"`
	// Submitter is charged for its room. The job's owner still owns it.
	Submitter string `codec:"submitter,omitempty"`
	// Key and Values are the submitter's. Only the job with the run's name has them.
	Key    string            `codec:"key,omitempty" json:"-"`
	Values map[string]string `codec:"values,omitempty" json:"-"`
	// Bytes is the size of its template.
	Bytes int `codec:"bytes" json:"-"`
}

const runInfix = "-run-"

// RunName returns the name of a job's copy in the run with that ID.
func RunName(job, id string) string {
	const maxLabel = 63
	suffix := runInfix + id
	return strings.TrimRight(job[:min(len(job), maxLabel-len(suffix))], "-") + suffix
}

// IsRun reports whether the application stands for a whole run.
func (a *Application) IsRun() bool { return a.Run != nil && a.Run.Name == a.Name }

// IsHeldBackByItsRun reports whether a job waits for another of its own run, which has failed, or was stopped or deleted.
// What it waits for outside the run may yet come back. An obstacle names its root, and the copies of one run end alike.
func (a *Application) IsHeldBackByItsRun() bool {
	if a.Run == nil || a.Obstacle == "" {
		return false
	}
	root, _, _ := strings.Cut(a.Obstacle, ",")
	return strings.HasSuffix(root, a.Name[max(strings.LastIndex(a.Name, runInfix), 0):])
}

// HasWorkAhead is Unfinished, but for a job that is left over from a failed run.
func (a *Application) HasWorkAhead() bool { return a.Unfinished() && !a.IsHeldBackByItsRun() }

// Origin returns the name that the application was applied under.
func (a *Application) Origin() string {
	if a.Run != nil {
		return a.Run.Job
	}
	return a.Name
}

// ChargedUser returns whose share, and whose accounts, its containers count in.
func (a *Application) ChargedUser() string {
	if a.Run != nil {
		return a.Run.Submitter
	}
	return a.User
}

// InPipelineWith reports whether an After between the two is a step of one pipeline. Nobody's job can join another user's.
func (a *Application) InPipelineWith(other *Application) bool {
	return other != nil && a.Kind == Job && other.Kind == Job && a.User == other.User &&
		cmp.Or(a.Run, &RunStep{}).Name == cmp.Or(other.Run, &RunStep{}).Name
}

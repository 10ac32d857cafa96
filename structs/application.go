package structs

import (
	"maps"
	"reflect"
	"slices"
)

// Application is a fleet or a job, with its progress.
type Application struct {
	Name  string `codec:"name"`
	Kind  Kind   `codec:"kind"`
	Queue string `codec:"queue"`
	Count int    `codec:"count"`
	Options
	Transient bool `codec:"transient,omitempty"`
	// User owns the application.
	//
	// User owns the application. It is whoever submitted it first.
	User     string            `codec:"user,omitempty"`
	Priority int               `codec:"priority,omitempty"`
	Labels   map[string]string `codec:"labels,omitempty" json:",omitempty"`
	Buffer   *Buffer           `codec:"buffer,omitempty" json:",omitempty"`
	Update   Update            `codec:"update" json:",omitzero"`
	// CountGiven is false if the spec leaves the count out.
	CountGiven bool `codec:"count_given,omitempty" json:"-"`
	// SpecIndex moves only when the application's Definition changes. See Expect.
	SpecIndex uint64 `codec:"spec_index"`
	Placing
	Batch
	// Gang and Parameterized say what its current template has.
	Gang          bool `codec:"gang,omitempty" json:",omitempty" since:"2"`
	Parameterized bool `codec:"parameterized,omitempty" json:",omitempty" since:"2"`
	// Run is set if it is a part of one.
	Run      *RunStep       `codec:"run,omitempty" json:",omitempty" since:"2"`
	External *ExternalState `codec:"outside,omitempty" json:"Outside,omitempty"`
	// Revision numbers the current template, and Attempt the current run of a job.
	Revision int `codec:"revision"`
	Attempt  int `codec:"attempt"`
	// Generation rises with each change by the owner. A master's decisions name
	// it, so that none made for an earlier spec is carried out.
	Generation int `codec:"generation"`

	Stopped  bool `codec:"stopped,omitempty"`
	Force    bool `codec:"force,omitempty"`
	Deleting bool `codec:"deleting,omitempty"`
	// Idle marks a job that waits for its schedule or its pipeline, or to be submitted, and has not run since it was applied.
	Idle bool `codec:"idle,omitempty" json:"-"`
	// FiredAt is the time up to which its schedule has been dealt with.
	FiredAt Time `codec:"fired_at,omitempty" json:"-"`

	// Rollout is set while one goes on, and RollbackAt is when it is given up unless it gets further.
	//
	// Rollout and RolledBack are shared with earlier forms of the record, so they are replaced and not changed.
	Rollout *Rollout `codec:"rollout,omitempty" json:",omitempty"`
	// RolledBack stays until the next revision.
	RolledBack *RolledBack `codec:"rolled_back,omitempty" json:",omitempty"`
	// Probation is set from when a fleet's program changes.
	Probation *Probation `codec:"probation,omitempty" json:",omitempty" since:"2"`
	// Restarts counts the containers of a fleet that have ended unasked since its program last changed.
	Restarts int `codec:"restarts,omitempty" since:"2"`
	// Awaiting is set from when a revision or a run becomes due, until all of After are ready or have succeeded.
	Awaiting []Awaited `codec:"awaiting,omitempty" json:"-" since:"2"`
	// Obstacle names the one of those that has failed, while Awaiting is set.
	Obstacle string `codec:"obstacle,omitempty" json:"-" since:"2"`
	// Advised is the count that its buffer's webhook last gave.
	Advised int `codec:"advised,omitempty" json:",omitempty" since:"2"`
	// ScalingHeld says why autoscale, or the webhook, does not follow the demand.
	ScalingHeld string `codec:"scaling_held,omitempty" json:",omitempty" since:"2"`
	// InSchedule names its buffer's schedule that is in force.
	InSchedule string `codec:"in_schedule,omitempty" json:",omitempty" since:"2"`
	// SurplusSince is set while Count is more than Buffer needs.
	SurplusSince Time `codec:"surplus_since,omitempty" json:"-"`

	Progress Progress `codec:"progress" json:"-"`
	Crashes  Crashes  `codec:"crashes" json:"-"`
	// LastFailed is the latest container of this revision that failed, and LastFailure describes it.
	LastFailed  string `codec:"last_failed,omitempty"`
	LastFailure string `codec:"last_failure,omitempty"`
	// Missing counts the containers that wait, and Waiting says why.
	Missing   int     `codec:"missing,omitempty"`
	Waiting   string  `codec:"waiting,omitempty"`
	Events    []Event `codec:"events,omitempty"`
	CreatedAt Time    `codec:"created_at"`
	EndedAt   Time    `codec:"ended_at,omitempty"`
	StoppedAt Time    `codec:"stopped_at,omitempty" json:"-"`
	RaftIndex
}

// Spec returns the spec that would leave the application as it is, given its current template.
func (a *Application) Spec(t *Template) Spec {
	spec := Spec{
		Kind: a.Kind, Name: a.Name, Queue: a.Queue, Options: a.Options, Transient: a.Transient, Priority: a.Priority,
		Labels: a.Labels, Buffer: a.Buffer, Update: a.Update, Placing: a.Placing, Batch: a.Batch, Template: *t,
	}
	if a.CountGiven {
		spec.Count = new(a.Count)
	}
	return spec
}

// Scheduled reports whether the application is a job that runs on a schedule.
func (a *Application) Scheduled() bool { return a.Schedule.Cron != "" }

// Unfinished reports whether the application has, or is about to ask for, containers that it will keep.
func (a *Application) Unfinished() bool { return !a.Stopped && !a.Idle && a.EndedAt == 0 }

// IsAwaiting reports whether its current revision, or its run, must wait for what it comes after.
func (a *Application) IsAwaiting() bool { return len(a.Awaiting) > 0 }

// Need returns what one container of the template takes, and of which nodes.
func (a *Application) Need(t *Template) Need {
	need := t.Need()
	need.Counted, need.Constraints, need.Demands.Queue = a.Counted, a.Constraints, a.Queue
	return need
}

// Crashes tracks a fleet's containers that end soon after they start.
type Crashes struct {
	// InARow counts rounds of replacements that crashed, not containers.
	InARow int  `codec:"in_a_row,omitempty"`
	Last   Time `codec:"last,omitempty"`
}

// MaxBackoff is the longest that a fleet waits before it replaces a crash.
const MaxBackoff = 30 * Second

// RetryAt returns when the next containers may start. One crash is replaced at
// once; after that the wait doubles.
func (c Crashes) RetryAt() Time {
	if c.InARow < 2 {
		return 0
	}
	return c.Last.Add(min(500*Millisecond<<min(c.InARow-2, 16), MaxBackoff))
}

// Event is a line in an application's recent history.
type Event struct {
	Time    Time   `codec:"time"`
	Message string `codec:"message"`
	// Author is the user whose call caused it, if any did.
	Author string `codec:"author,omitempty" json:",omitempty" since:"2"`
}

// NoSuchApplication is the error for a name that is not among the known ones.
func NoSuchApplication(name string, known []string) error {
	return Errorf(NotFound, "there is no fleet or job named %q; `muster status` lists them.%s", name, DidYouMean(name, known))
}

// Revision is one version of an application: all that a rollback to it restores.
type Revision struct {
	Application string   `codec:"application"`
	Number      int      `codec:"number"`
	Template    Template `codec:"template"`
	Terms
	// Restart is the revision that the latest restart made. Revisions that differ in it share no containers.
	Restart int `codec:"restart,omitempty"`
	// Cause says what made it. Failed is set if it failed its probation, or its rollout missed its deadline or was overtaken.
	Cause  string `codec:"cause"`
	Failed bool   `codec:"failed,omitempty"`
	// UsesHostPorts is what the template says, kept since that takes a search of all its text.
	UsesHostPorts bool `codec:"uses_host_ports,omitempty" since:"2"`
	// CoversVolumes is set unless the revision is from before a fleet had to say what becomes of its image's volumes.
	CoversVolumes bool `codec:"covers_volumes,omitempty" since:"2"`
	// Superseded is set beside Failed if its rollout was overtaken while its containers were ready.
	Superseded bool `codec:"superseded,omitempty" since:"2"`
	// Rejected is set if a person has rolled back from it.
	Rejected  bool   `codec:"rejected,omitempty" since:"2"`
	CreatedAt Time   `codec:"created_at"`
	Author    string `codec:"author,omitempty" since:"2"`
	RaftIndex
}

// Terms is the part of Placing that running containers are held to.
type Terms struct {
	Constraints []Constraint   `codec:"constraints,omitempty"`
	EveryNode   bool           `codec:"every_node,omitempty"`
	Counted     map[string]int `codec:"counted,omitempty"`
}

// Terms returns the settings whose change makes a new revision.
func (p *Placing) Terms() Terms {
	return Terms{Constraints: p.Constraints, EveryNode: p.EveryNode, Counted: p.Counted}
}

// Same reports whether two revisions have the same settings.
func (r *Revision) Same(other *Revision) bool {
	return reflect.DeepEqual(r.Template, other.Template) && reflect.DeepEqual(r.Terms, other.Terms)
}

// SameProcess reports whether a container of one revision can pass to the other without a restart, if its node suits both.
func (r *Revision) SameProcess(other *Revision) bool {
	return r.Restart == other.Restart && r.EveryNode == other.EveryNode && maps.Equal(r.Counted, other.Counted) &&
		reflect.DeepEqual(r.Template.ProcessSettings(), other.Template.ProcessSettings())
}

// Admits reports whether a worker meets the constraints.
func (t *Terms) Admits(w *Worker) bool {
	return len(t.Constraints) == 0 || w.Meets(t.Constraints)
}

// ProcessSettings leaves out what a running container is not affected by, or reads from its revision when it is needed.
func (t Template) ProcessSettings() Template {
	t.ServicePort, t.Tags, t.Meta, t.ShutdownDelay, t.Grace, t.ClaimTTL = "", nil, nil, nil, nil, 0
	t.ImageAuthKV, t.ImageAuthSecret = "", ""
	t.Ports = slices.Clone(t.Ports)
	for i, port := range t.Ports {
		if port.InMesh() {
			t.Ports[i].Allow = []string{AnyService} // who is allowed is in the intentions
		}
	}
	t.Mounts = slices.Clone(t.Mounts)
	for i := range t.Mounts {
		t.Mounts[i].Shared = nil // that shows in the lease
	}
	t.Volumes = Each(t.Volumes, func(v Volume) Volume { return Volume{Name: v.Name, Path: v.Path} })
	t.Inits, t.Sidecars, t.Cleanups = slices.Clone(t.Inits), slices.Clone(t.Sidecars), slices.Clone(t.Cleanups)
	for _, task := range t.Tasks {
		task.ImageAuthKV, task.ImageAuthSecret = "", ""
	}
	values := map[string]string{}
	for _, key := range t.Keys() {
		values[key] = t.Resolved.Values[key]
	}
	t.Resolved.Values = values
	return t
}

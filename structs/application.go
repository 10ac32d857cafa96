package structs

// Application is a fleet or a job, with its progress.
type Application struct {
	Name      string   `codec:"name"`
	Kind      Kind     `codec:"kind"`
	Queue     string   `codec:"queue"`
	User      string   `codec:"user,omitempty"`
	Count     int      `codec:"count"`
	LostAfter Duration `codec:"lost_after"`
	Transient bool     `codec:"transient,omitempty"`
	// Revision numbers the current template, and Attempt the current run of a job.
	Revision int `codec:"revision"`
	Attempt  int `codec:"attempt"`
	// Generation rises with each change by the owner. A master's decisions name
	// it, so that none made for an earlier wish is carried out.
	Generation int `codec:"generation"`

	Stopped  bool `codec:"stopped,omitempty"`
	Force    bool `codec:"force,omitempty"`
	Deleting bool `codec:"deleting,omitempty"`

	Progress Progress `codec:"progress" json:"-"`
	Crashes  Crashes  `codec:"crashes" json:"-"`
	// LastFailure describes the latest container of this revision that failed.
	LastFailure string `codec:"last_failure,omitempty"`
	// Waiting says why containers are missing, or is empty.
	Waiting   string  `codec:"waiting,omitempty"`
	Events    []Event `codec:"events,omitempty"`
	CreatedAt Time    `codec:"created_at"`
	EndedAt   Time    `codec:"ended_at,omitempty"`
	RaftIndex
}

// Progress accounts for the indexes of a job's attempt.
//
// Invariant: each index below Next is in exactly one place: an active container,
// Again, Succeeded or Failed. So reaping a container's record never reruns it.
type Progress struct {
	Next      int   `codec:"next,omitempty"`
	Again     []int `codec:"again,omitempty"`
	Succeeded int   `codec:"succeeded,omitempty"`
	Failed    int   `codec:"failed,omitempty"`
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
}

// State sums up an application.
type State string

// The states of an application.
const (
	StatePending   State = "pending"
	StateRunning   State = "running"
	StateReady     State = "ready"
	StateFailing   State = "failing"
	StateStopping  State = "stopping"
	StateStopped   State = "stopped"
	StateSucceeded State = "succeeded"
	StateFailed    State = "failed"
)

// failingAfter is how many rounds of crashes show that a fleet will not come up.
const failingAfter = 3

// ApplicationStatus is an application with a summary of its containers.
type ApplicationStatus struct {
	Application
	State State
	// Live counts the containers that have not ended.
	Live int
	// Ready counts the ready, active containers of the current revision.
	Ready int
	// Outdated counts the active containers of earlier revisions.
	Outdated  int
	Running   int
	Draining  int
	Held      int
	Succeeded int
	Failed    int
	// Unready says why a running container is not ready, or is empty.
	Unready string
	// Template is left out of lists.
	Template *Template `json:",omitempty"`
}

// StatusOf sums up an application and its live containers.
func StatusOf(app *Application, live []*Container) ApplicationStatus {
	s := ApplicationStatus{Application: *app, Live: len(live), Succeeded: app.Progress.Succeeded, Failed: app.Progress.Failed}
	for _, c := range live {
		s.count(c)
	}
	s.State = s.state()
	return s
}

func (s *ApplicationStatus) count(c *Container) {
	if c.Started() {
		s.Running++
	}
	if c.Held() {
		s.Held++
	}
	switch {
	case c.Drain != nil:
		s.Draining++
	case c.Revision != s.Revision:
		s.Outdated++
	case c.Ready():
		s.Ready++
	case c.SilentSince != 0:
		s.Unready = c.ID + ": node " + c.Node + " is silent"
	default:
		for _, gate := range c.ReadinessGates {
			if cond := c.Condition(gate); !cond.True && cond.Message != "" {
				s.Unready = c.ID + ": check " + gate + ": " + cond.Message
			}
		}
	}
}

func (s *ApplicationStatus) state() State {
	switch {
	case s.EndedAt != 0 && s.Failed > 0:
		return StateFailed
	case s.EndedAt != 0:
		return StateSucceeded
	case s.Stopped && s.Live > 0:
		return StateStopping
	case s.Stopped:
		return StateStopped
	case s.Kind == Fleet && s.Ready >= s.Count && s.Outdated == 0:
		return StateReady
	case s.Crashes.InARow >= failingAfter:
		return StateFailing
	case s.Running > 0:
		return StateRunning
	}
	return StatePending
}

// NoSuchApplication is the error for a name that is not among the known ones.
func NoSuchApplication(name string, known []string) error {
	return Errorf(NotFound, "there is no fleet or job named %q; `muster status` lists them.%s", name, DidYouMean(name, known))
}

package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// State sums up an application.
type State string

// The states of an application. Only a fleet is ever ready, canary, paused or failing, and only a job is scheduled, succeeds or fails.
const (
	StatePending   State = "pending"
	StateScheduled State = "scheduled"
	StateRunning   State = "running"
	StateReady     State = "ready"
	StateCanary    State = "canary"
	StatePaused    State = "paused"
	StateFailing   State = "failing"
	StateStopping  State = "stopping"
	StateStopped   State = "stopped"
	StateSucceeded State = "succeeded"
	StateFailed    State = "failed"
)

// Application is a fleet or a job, with a summary of its containers.
type Application struct {
	Name  string
	Kind  Kind
	Queue string
	// User owns the application.
	User     string
	State    State
	Count    int
	Priority int
	Labels   map[string]string `json:",omitempty"`
	Buffer   *Buffer           `json:",omitempty"`
	Update   Update            `json:",omitzero"`
	// SpecIndex moves only when the application's Definition changes. See Expect.
	SpecIndex uint64
	Placing
	Batch
	// Revision numbers the current template, and Attempt the current run of a job.
	Revision, Attempt int
	// Live counts the containers that have not ended, and Running those of them that have started.
	Live, Running int
	// Ready counts the ready containers of the current revision, and Outdated all of earlier ones.
	Ready, Outdated         int
	Draining, Held, Claimed int
	Succeeded, Failed       int
	// Missing counts the containers that wait and Waiting says why. Unready says why a running one is not ready.
	Missing          int
	Waiting, Unready string
	// LastFailed is the latest container of this revision that failed, and LastFailure describes it.
	LastFailed, LastFailure string
	// Restarts counts the containers of a fleet that have ended unasked since its program last changed,
	// and CrashesInARow the rounds of them that ended soon after they started.
	Restarts, CrashesInARow int
	// NewestSince is when the last of the ready containers began to run.
	NewestSince time.Time `json:",omitzero"`
	// Probation is set from when a fleet's program changes.
	Probation *Probation `json:",omitempty"`
	// Rollout is set while one goes on, and RollbackAt is when it is given up unless it gets further.
	Rollout    *Rollout  `json:",omitempty"`
	RollbackAt time.Time `json:",omitzero"`
	// RolledBack stays until the next revision.
	RolledBack *RolledBack `json:",omitempty"`
	// NextRun is when a scheduled job is next due.
	NextRun time.Time `json:",omitzero"`
	Events  []Event
	Outside *OutsideState `json:",omitempty"`
	// Template is left out of lists.
	Template                 *Template `json:",omitempty"`
	CreatedAt                time.Time
	EndedAt                  time.Time `json:",omitzero"`
	CreateIndex, ModifyIndex uint64
}

// Event is a line in an application's recent history.
type Event struct {
	Time    time.Time
	Message string
}

// Applied says what Apply did to one queue or application.
type Applied struct {
	// Kind is "queue" for a queue, which has no revision.
	Kind Kind
	Name string
	// Action is "created", "updated" or "unchanged".
	Action    string
	Revision  int
	SpecIndex uint64
	// At is when it was recorded, by the leader's clock.
	At time.Time `json:",omitzero"`
}

// Apply creates or changes applications, all or none. It returns once that is recorded.
func (c *Client) Apply(ctx context.Context, specs ...Spec) ([]Applied, error) {
	return c.ApplyWorkload(ctx, Workload{Specs: specs})
}

// Workload is what a workload file defines.
type Workload struct {
	Queues []QueueSpec `json:",omitempty"`
	Specs  []Spec      `json:",omitempty"`
	Expect Expect      `json:",omitzero"`
}

// Expect makes applying a check-and-set, which fails with the code Conflict. It gives, by name,
// the SpecIndex that queues and applications must have. Zero means that one must not exist.
type Expect struct {
	Queues map[string]uint64 `json:",omitempty"`
	Specs  map[string]uint64 `json:",omitempty"`
}

// Definition is an application's Spec as it stands, with its defaults filled in. A count
// that was left out stays so; one that was given follows Scale. The template follows a rollback.
type Definition struct {
	Spec Spec
	// User owns the application.
	User      string
	SpecIndex uint64
}

// Definition reads the Spec of a fleet or job, which takes the right to change it. The index is set even if it is not found.
func (c *Client) Definition(ctx context.Context, name string, q Query) (*Definition, uint64, error) {
	return get[*Definition](ctx, c, "/v1/application/"+name+"/spec", q.values())
}

// ApplyWorkload is Apply for queues and applications together.
func (c *Client) ApplyWorkload(ctx context.Context, w Workload) ([]Applied, error) {
	return put[[]Applied](ctx, c, "/v1/applications", w)
}

// Result is how the indexes from First to Last of a job stand. They all stand alike.
type Result struct {
	First, Last int
	// State is pending, running, succeeded or failed.
	State State
	// Failures counts the failed runs of each, and Exit is that of the latest.
	Failures int
	Exit     *Exit `json:",omitempty"`
}

// Results says how each index of a job's current attempt stands, in order. It is empty for anything but a job.
func (c *Client) Results(ctx context.Context, job string, q Query) ([]Result, uint64, error) {
	return get[[]Result](ctx, c, "/v1/application/"+job+"/results", q.values())
}

// Applications lists all fleets and jobs by name, with the result's index.
func (c *Client) Applications(ctx context.Context, q Query) ([]Application, uint64, error) {
	return get[[]Application](ctx, c, "/v1/applications", q.values())
}

// Application returns one fleet or job. The index is set even if it is not found.
func (c *Client) Application(ctx context.Context, name string, q Query) (*Application, uint64, error) {
	return get[*Application](ctx, c, "/v1/application/"+name, q.values())
}

// Scale sets the size of a fleet.
func (c *Client) Scale(ctx context.Context, name string, count int) error {
	_, err := put[bool](ctx, c, "/v1/application/"+name+"/scale", struct{ Count int }{count})
	return err
}

// Stop has an application's containers ended. Force ends held ones too.
func (c *Client) Stop(ctx context.Context, name string, force bool) error {
	return c.act(ctx, http.MethodPut, "/v1/application/"+name+"/stop", forced(force))
}

// Delete stops an application, and has it forgotten once its containers have ended.
func (c *Client) Delete(ctx context.Context, name string, force bool) error {
	return c.act(ctx, http.MethodDelete, "/v1/application/"+name, forced(force))
}

func forced(force bool) url.Values {
	values := url.Values{}
	setIf(values, "force", force)
	return values
}

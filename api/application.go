package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// State sums up an application.
type State string

// The states of an application. Only a fleet is ever ready or failing, and only a job succeeds or fails.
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

// Application is a fleet or a job, with a summary of its containers.
type Application struct {
	Name  string
	Kind  Kind
	Queue string
	// User owns the application.
	User  string
	State State
	Count int
	// Revision numbers the current template, and Attempt the current run of a job.
	Revision, Attempt int
	// Live counts the containers that have not ended, and Running those of them that have started.
	Live, Running int
	// Ready counts the ready containers of the current revision, and Outdated all of earlier ones.
	Ready, Outdated   int
	Draining, Held    int
	Succeeded, Failed int
	// Waiting says why containers are missing, and Unready why a running one is not ready.
	Waiting, Unready string
	// LastFailure describes the latest container of this revision that failed.
	LastFailure string
	Events      []Event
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

// Applied says what Apply did to one application.
type Applied struct {
	Kind Kind
	Name string
	// Action is "created", "updated" or "unchanged".
	Action   string
	Revision int
}

// Apply creates or changes applications, all or none. It returns once that is recorded.
func (c *Client) Apply(ctx context.Context, specs ...Spec) ([]Applied, error) {
	return put[[]Applied](ctx, c, "/v1/applications", struct{ Specs []Spec }{specs})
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

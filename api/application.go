package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/muster-cluster/muster/structs"
)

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

// Definition reads the Spec of a fleet or job, which takes the right to change it. The index is set even if it is not found.
func (c *Client) Definition(ctx context.Context, name string, q Query) (*Definition, uint64, error) {
	return get[*Definition](ctx, c, "/v1/application/"+name+"/spec", q.values())
}

// ApplyWorkload is Apply for queues and applications together.
func (c *Client) ApplyWorkload(ctx context.Context, w Workload) ([]Applied, error) {
	return put[[]Applied](ctx, c, "/v1/applications", w)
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

// IsDeleting reports whether an application has been deleted, and only waits for its containers to end.
func (c *Client) IsDeleting(ctx context.Context, name string) (bool, error) {
	app, err := fetch[struct{ Deleting bool }](ctx, c, "/v1/application/"+name)
	return app.Deleting, err
}

// Ended reports whether the container has its final phase.
func (c *Container) Ended() bool { return !c.EndedAt.IsZero() }

// Containers lists an application's containers, or all if it is "", oldest first.
func (c *Client) Containers(ctx context.Context, application string, q Query) ([]Container, uint64, error) {
	values := q.values()
	if application != "" {
		values.Set("application", application)
	}
	return get[[]Container](ctx, c, "/v1/containers", values)
}

// Usage has the nodes measure an application's running containers.
func (c *Client) Usage(ctx context.Context, application string) ([]Usage, error) {
	usages, _, err := get[[]Usage](ctx, c, "/v1/application/"+application+"/usage", nil)
	return usages, err
}

// The exit statuses of a master's containers that no process gives.
const (
	// ExitAborted is for a container that was released, never started, or lost with its node.
	ExitAborted         = structs.ExitAborted
	ExitPreempted       = structs.ExitPreempted
	ExitOverMemory      = structs.ExitOverMemory
	ExitStoppedByMaster = structs.ExitStoppedByMaster
	ExitStoppedByLeader = structs.ExitStoppedByLeader
)

// Claim takes one of a fleet's containers. If none is free, the error's Code is Overloaded.
func (c *Client) Claim(ctx context.Context, fleet string, request ClaimRequest) (Claim, error) {
	return put[Claim](ctx, c, "/v1/fleet/"+fleet+"/claim", request)
}

// Release ends a claim, and has its container replaced. It reports whether the claim still stood.
func (c *Client) Release(ctx context.Context, claimID string) (stood bool, err error) {
	stood, _, err = call[bool](ctx, c, request{method: http.MethodDelete, path: "/v1/claim/", name: claimID})
	return stood, err
}

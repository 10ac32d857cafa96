package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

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
	if strings.Contains(name, "/") { // it would lead to another route
		return nil, 0, &Error{Code: NotFound, Message: structs.NoSuchApplication(name, nil).Error()}
	}
	return get[*Application](ctx, c, "/v1/application/"+name, q.values())
}

// Scale sets the size of a fleet.
func (c *Client) Scale(ctx context.Context, name string, count int) error {
	_, err := put[bool](ctx, c, "/v1/application/"+name+"/scale", struct{ Count int }{count})
	return err
}

// Resize changes the sizes of a fleet's buffer or autoscale, and nothing else.
func (c *Client) Resize(ctx context.Context, name string, sizes Sizes) error {
	_, err := put[bool](ctx, c, "/v1/application/"+name+"/scale", sizes)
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

// StopContainer ends one container. A fleet replaces it, and a job's index fails. Force ends it even if it is held.
func (c *Client) StopContainer(ctx context.Context, id string, force bool) error {
	return c.act(ctx, http.MethodPut, "/v1/container/"+id+"/stop", forced(force))
}

// RestartContainer ends one container and has its index start again: in a fleet, on the same node and ports.
func (c *Client) RestartContainer(ctx context.Context, id string, force bool) error {
	return c.act(ctx, http.MethodPut, "/v1/container/"+id+"/restart", forced(force))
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

// ContainersOn lists a node's containers, oldest first.
func (c *Client) ContainersOn(ctx context.Context, node string, q Query) ([]Container, uint64, error) {
	values := q.values()
	values.Set("node", node)
	return get[[]Container](ctx, c, "/v1/containers", values)
}

// Usage has the nodes measure an application's running containers.
func (c *Client) Usage(ctx context.Context, application string) ([]Usage, error) {
	usages, _, err := get[[]Usage](ctx, c, "/v1/application/"+application+"/usage", nil)
	return usages, err
}

// History returns the last hour of an application's use, oldest first. It starts afresh with each leader.
func (c *Client) History(ctx context.Context, application string) ([]UsagePoint, error) {
	return fetch[[]UsagePoint](ctx, c, "/v1/application/"+application+"/history")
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

// Claim takes one of a fleet's containers. If none is free, the error's Code is NoneFree.
func (c *Client) Claim(ctx context.Context, fleet string, request ClaimRequest) (Claim, error) {
	return put[Claim](ctx, c, "/v1/fleet/"+fleet+"/claim", request)
}

// Release ends a claim, and has its container replaced. It reports whether the claim still stood.
func (c *Client) Release(ctx context.Context, claimID string) (stood bool, err error) {
	stood, _, err = call[bool](ctx, c, request{method: http.MethodDelete, path: "/v1/claim/", name: claimID})
	return stood, err
}

func (r *RolledBack) String() string {
	return fmt.Sprintf("revision %d was rolled back to %d: %s", r.Revision, r.To, r.Why)
}

// Revisions lists those that are kept of an application, oldest first.
func (c *Client) Revisions(ctx context.Context, name string, q Query) ([]Revision, uint64, error) {
	return get[[]Revision](ctx, c, "/v1/application/"+name+"/revisions", q.values())
}

// Order is a person's order about an application's revisions.
type Order struct {
	// Action is "restart", "rollback", "promote", "pause" or "resume", or for what has failed in a job's pipeline "retry".
	Action string
	// To is where a rollback goes. Zero is the last revision that worked.
	To int
	// Expect, unless 0, must be the current revision, or the order fails with the code Conflict.
	Expect int
}

// Steer gives a fleet an order. A job takes only a restart or a retry.
func (c *Client) Steer(ctx context.Context, name string, order Order) (Steered, error) {
	query := url.Values{}
	if order.To != 0 {
		query.Set("revision", strconv.Itoa(order.To))
	}
	if order.Expect != 0 {
		// An agent of format 1 would ignore the parameter.
		if app, _, err := c.Application(ctx, name, Query{}); err == nil && app.Revision != order.Expect {
			return Steered{}, &Error{Code: Conflict, Message: structs.UnexpectedRevision(structs.Kind(app.Kind), name, app.Revision, order.Expect).Error()}
		}
		query.Set("expect", strconv.Itoa(order.Expect))
	}
	out, _, err := call[Steered](ctx, c, request{method: http.MethodPut, path: "/v1/application/" + name + "/" + order.Action, query: query})
	return out, err
}

// Restart replaces a fleet's containers by its strategy, or runs a job again.
func (c *Client) Restart(ctx context.Context, name string) (Steered, error) {
	return c.Steer(ctx, name, Order{Action: "restart"})
}

// Rollback rolls a fleet out to a copy of an earlier revision. Revision 0 is the last one that worked.
func (c *Client) Rollback(ctx context.Context, fleet string, revision int) (Steered, error) {
	return c.Steer(ctx, fleet, Order{Action: "rollback", To: revision})
}

// Promote lets a rollout go on beyond its canaries.
func (c *Client) Promote(ctx context.Context, fleet string) (Steered, error) {
	return c.Steer(ctx, fleet, Order{Action: "promote"})
}

// Pause has a rollout begin no further replacement.
func (c *Client) Pause(ctx context.Context, fleet string) (Steered, error) {
	return c.Steer(ctx, fleet, Order{Action: "pause"})
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, fleet string) (Steered, error) {
	return c.Steer(ctx, fleet, Order{Action: "resume"})
}

// Plan says what ApplyWorkload would do, or how it would refuse. It takes the same rights, and changes nothing.
func (c *Client) Plan(ctx context.Context, w Workload) ([]Preview, error) {
	return put[[]Preview](ctx, c, "/v1/applications/plan", w)
}

package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/muster-cluster/muster/structs"
)

func (r *RolledBack) String() string {
	return fmt.Sprintf("revision %d was rolled back to %d: %s", r.Revision, r.To, r.Why)
}

// Revisions lists those that are kept of an application, oldest first.
func (c *Client) Revisions(ctx context.Context, name string, q Query) ([]Revision, uint64, error) {
	return get[[]Revision](ctx, c, "/v1/application/"+name+"/revisions", q.values())
}

// Order is a person's order about an application's revisions.
type Order struct {
	// Action is "restart", "rollback", "promote", "pause" or "resume".
	Action string
	// To is where a rollback goes. Zero is the last revision that worked.
	To int
	// Expect, unless 0, must be the current revision, or the order fails with the code Conflict.
	Expect int
}

// Steer gives a fleet an order. A job takes only a restart.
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

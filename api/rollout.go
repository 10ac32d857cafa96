package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Rollout lasts from a new revision of a fleet until that has replaced the others and is ready.
type Rollout struct {
	// From is the latest revision that is known to work, or 0.
	From                              int
	Paused, Promoted, AwaitsPromotion bool
}

// RolledBack records that a revision missed its deadline or failed its probation, and that a copy of revision To took its place.
type RolledBack struct {
	Revision, To int
	Why          string
}

func (r *RolledBack) String() string {
	return fmt.Sprintf("revision %d was rolled back to %d: %s", r.Revision, r.To, r.Why)
}

// Probation is the time in which a revision that keeps failing is marked as failed.
type Probation struct {
	// Until is zero before the first container is placed.
	Until time.Time `json:",omitzero"`
	// From is the revision that it is rolled back to, or 0 if it is only marked.
	From int
	// Verdict says why it has failed, and is empty if it has not.
	Verdict string
}

// Revision is one version of what an application's containers are made from.
type Revision struct {
	Number int
	// Cause says what made it. Failed is set if it failed its probation, or its rollout missed its deadline or was overtaken.
	Cause  string
	Failed bool
	// Rejected is set if a person has rolled back from it.
	Rejected  bool
	CreatedAt time.Time
	// Live counts its containers that have not ended.
	Live int
}

// Revisions lists those that are kept of an application, oldest first.
func (c *Client) Revisions(ctx context.Context, name string, q Query) ([]Revision, uint64, error) {
	return get[[]Revision](ctx, c, "/v1/application/"+name+"/revisions", q.values())
}

// Steered says what came of an order about a rollout.
type Steered struct {
	Kind Kind
	// Revision is now the current one.
	Revision int
	Message  string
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

// Preview says what applying would do to one queue or application.
type Preview struct {
	Kind Kind
	Name string
	// Action is "created", "updated" or "unchanged".
	Action string
	// Changes is empty for one that would be created.
	Changes []Difference `json:",omitempty"`
	// Start, Replace, Stop and Keep count containers. Held counts those that are outdated and held.
	Start, Replace, Stop, Keep, Held int
	Strategy                         Strategy `json:",omitempty"`
	// Runs is set for a job that would begin a new attempt.
	Runs bool `json:",omitempty"`
	// NextRuns are the first times at which a scheduled job would be due.
	NextRuns []time.Time `json:",omitempty"`
	// Warnings say what of it the nodes, as they are now, could not give.
	Warnings []string `json:",omitempty"`
}

// Difference is the change of one setting, named as in a workload file. A value that is not set is empty.
type Difference struct {
	Setting, Before, After string
	// Restarts is set if no running container can take it on.
	Restarts bool `json:",omitempty"`
}

// Plan says what ApplyWorkload would do, or how it would refuse. It takes the same rights, and changes nothing.
func (c *Client) Plan(ctx context.Context, w Workload) ([]Preview, error) {
	return put[[]Preview](ctx, c, "/v1/applications/plan", w)
}

package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Workers lists the nodes that take work, by name.
func (c *Client) Workers(ctx context.Context, q Query) ([]Worker, uint64, error) {
	return get[[]Worker](ctx, c, "/v1/workers", q.values())
}

// Drain begins to empty a node, or changes the deadline of its drain. That counts from now, and nil is none.
func (c *Client) Drain(ctx context.Context, node string, deadline *time.Duration) error {
	query := url.Values{}
	if deadline != nil {
		query.Set("deadline", deadline.String())
	}
	return c.act(ctx, http.MethodPut, drainPath(node), query)
}

// CancelDrain has a node take work again. Containers that are already marked for removal still go.
func (c *Client) CancelDrain(ctx context.Context, node string) error {
	return c.act(ctx, http.MethodDelete, drainPath(node), nil)
}

// DrainStatus asks the leader what a node's drain still waits for.
func (c *Client) DrainStatus(ctx context.Context, node string) (DrainStatus, error) {
	status, _, err := get[DrainStatus](ctx, c, drainPath(node), nil)
	return status, err
}

func drainPath(node string) string { return "/v1/worker/" + node + "/drain" }

// Queues lists the queues, each followed by those below it.
func (c *Client) Queues(ctx context.Context, q Query) ([]Queue, uint64, error) {
	return get[[]Queue](ctx, c, "/v1/queues", q.values())
}

// DeleteQueue removes a queue that has neither children nor applications.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.act(ctx, http.MethodDelete, "/v1/queue/"+name, nil)
}

package api

import (
	"context"
	"net/http"
)

// Queues lists the queues, each followed by those below it.
func (c *Client) Queues(ctx context.Context, q Query) ([]Queue, uint64, error) {
	return get[[]Queue](ctx, c, "/v1/queues", q.values())
}

// DeleteQueue removes a queue that has neither children nor applications.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.act(ctx, http.MethodDelete, "/v1/queue/"+name, nil)
}

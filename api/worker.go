package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// Worker is a node that takes work.
type Worker struct {
	Node, Address  string
	Capacity, Used Resources
	Meta           map[string]string `json:",omitempty"`
	// Counted is its stock of counted resources, such as GPUs.
	Counted, UsedCounted map[string]int `json:",omitempty"`
	// Leaving takes no new work, and drains what there is.
	Leaving bool
	Drain   *NodeDrain `json:",omitempty"`
	// SilentSince is set while the leader is out of touch with the node.
	SilentSince time.Time `json:",omitzero"`
}

// Workers lists the nodes that take work, by name.
func (c *Client) Workers(ctx context.Context, q Query) ([]Worker, uint64, error) {
	return get[[]Worker](ctx, c, "/v1/workers", q.values())
}

// NodeDrain marks a worker that takes no new work and is being emptied. It stays until it is cancelled.
type NodeDrain struct {
	Since time.Time
	// Deadline, if set, is when all that is left is stopped, held or not.
	Deadline time.Time `json:",omitzero"`
}

// DrainStatus says what a node's drain still waits for.
type DrainStatus struct {
	Node string
	// Drain is nil if the node is not being drained.
	Drain *NodeDrain
	Left  []Straggler
}

// Straggler is a container on a node that is being drained.
type Straggler struct {
	Container, Application string
	// Why reads after "waiting for".
	Why       string
	CreatedAt time.Time
	// HeldSince is zero unless it is held.
	HeldSince time.Time `json:",omitzero"`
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

package api

import (
	"context"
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
	// SilentSince is set while the leader is out of touch with the node.
	SilentSince time.Time `json:",omitzero"`
}

// Workers lists the nodes that take work, by name.
func (c *Client) Workers(ctx context.Context, q Query) ([]Worker, uint64, error) {
	return get[[]Worker](ctx, c, "/v1/workers", q.values())
}

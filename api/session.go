package api

import (
	"context"
	"net/http"
	"time"
)

// SessionSpec describes a session on the agent's node.
type SessionSpec struct {
	Name string
	// TTL is the least time for which it lasts without renewal, or 0 for ever.
	TTL time.Duration
	// LockDelay is how long its keys cannot be acquired if it ends while it holds them.
	LockDelay time.Duration
	// NodeChecks end it by turning critical. "serfHealth" does so when the node fails.
	NodeChecks []string
	// DeleteKeys has its keys deleted when it ends, rather than released.
	DeleteKeys bool
}

// CreateSession returns the new session's ID.
func (c *Client) CreateSession(ctx context.Context, spec SessionSpec) (string, error) {
	body := struct {
		Name, TTL, LockDelay, Behavior string
		NodeChecks                     []string
	}{spec.Name, spec.TTL.String(), spec.LockDelay.String(), "release", append([]string{}, spec.NodeChecks...)}
	if spec.DeleteKeys {
		body.Behavior = "delete"
	}
	created, err := put[struct{ ID string }](ctx, c, "/v1/session/create", body)
	return created.ID, err
}

// RenewSession starts a session's TTL again. It fails with NotFound if the session has ended.
func (c *Client) RenewSession(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodPut, "/v1/session/renew/"+id, nil)
}

// DestroySession ends a session, if it has not ended.
func (c *Client) DestroySession(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodPut, "/v1/session/destroy/"+id, nil)
}

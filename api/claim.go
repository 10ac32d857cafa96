package api

import (
	"context"
	"net/http"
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

package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
)

const intentionsPath = "/v1/connect/intentions"

func between(source, destination string) url.Values {
	return url.Values{"source": {source}, "destination": {destination}}
}

// Source returns SourceName, or for a peer's service "peer:PEER/SERVICE". The calls below take that form too.
func (i Intention) Source() string {
	if i.SourcePeer != "" {
		return "peer:" + i.SourcePeer + "/" + i.SourceName
	}
	return i.SourceName
}

// Intentions lists them, the highest precedence first.
func (c *Client) Intentions(ctx context.Context, q Query) ([]Intention, uint64, error) {
	return get[[]Intention](ctx, c, intentionsPath, q.values())
}

// Intention returns the one between exactly those names.
func (c *Client) Intention(ctx context.Context, source, destination string) (Intention, error) {
	found, _, err := get[Intention](ctx, c, intentionsPath+"/exact", between(source, destination))
	return found, err
}

// PutIntention creates or replaces one. Unless expect is nil, that must be its ModifyIndex, or 0 for one that does not exist.
func (c *Client) PutIntention(ctx context.Context, i Intention, expect *uint64) error {
	query := between(i.Source(), i.DestinationName)
	if expect != nil {
		query.Set("cas", strconv.FormatUint(*expect, 10))
	}
	body, err := json.Marshal(i)
	if err == nil {
		_, _, err = call[bool](ctx, c, request{method: http.MethodPut, path: intentionsPath + "/exact", query: query, body: body})
	}
	return err
}

// DeleteIntention also closes the connections that only it allowed.
func (c *Client) DeleteIntention(ctx context.Context, source, destination string) error {
	return c.act(ctx, http.MethodDelete, intentionsPath+"/exact", between(source, destination))
}

// IntentionCheck says whether a connection would be allowed, and why.
type IntentionCheck struct {
	Allowed bool
	Reason  string
}

// CheckIntention judges a connection that one service would make to another.
func (c *Client) CheckIntention(ctx context.Context, source, destination string) (IntentionCheck, error) {
	check, _, err := get[IntentionCheck](ctx, c, intentionsPath+"/check", between(source, destination))
	return check, err
}

// IsInMesh reports whether some instance of a service is known to take mutual TLS.
func (c *Client) IsInMesh(ctx context.Context, service string) bool {
	instances, _, _ := get[[]json.RawMessage](ctx, c, "/v1/catalog/connect/"+service, nil)
	return len(instances) > 0
}

// Roots lists those that the mesh trusts, the active one last.
func (c *Client) Roots(ctx context.Context, q Query) ([]Root, uint64, error) {
	list, index, err := get[struct{ Roots []Root }](ctx, c, "/v1/connect/ca/roots", q.values())
	return list.Roots, index, err
}

// RotateRoot returns the new one. With dropOld, certificates of the others are refused at once.
func (c *Client) RotateRoot(ctx context.Context, dropOld bool) (Root, error) {
	query := url.Values{}
	setIf(query, "drop-old", dropOld)
	root, _, err := call[Root](ctx, c, request{method: http.MethodPut, path: "/v1/mesh/rotate", query: query})
	return root, err
}

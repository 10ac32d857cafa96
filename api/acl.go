package api

import (
	"context"
	"encoding/json"
	"net/http"
)

func (l Link) path() string {
	if l.ID != "" {
		return l.ID
	}
	return "name/" + l.Name
}

// SelfToken is what Token takes for the accessor of the client's own token.
const SelfToken = "self"

func fetch[Out any](ctx context.Context, c *Client, path string) (Out, error) {
	out, _, err := get[Out](ctx, c, path, nil)
	return out, err
}

// putAt makes a write that fails with Conflict unless the record has that ModifyIndex.
func putAt[T any](ctx context.Context, c *Client, path string, record *T, index uint64) (*T, error) {
	body, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	written, _, err := call[*T](ctx, c, request{method: http.MethodPut, path: path, query: Precondition{Index: &index}.values(), body: body})
	return written, err
}

// CreatePolicy adds a policy, and returns it with its ID.
func (c *Client) CreatePolicy(ctx context.Context, p *Policy) (*Policy, error) {
	return put[*Policy](ctx, c, "/v1/acl/policy", p)
}

// UpdatePolicy replaces the policy with p's ID.
func (c *Client) UpdatePolicy(ctx context.Context, p *Policy) (*Policy, error) {
	return put[*Policy](ctx, c, "/v1/acl/policy/"+p.ID, p)
}

// UpdatePolicyAt is UpdatePolicy, but fails with Conflict unless the policy has that ModifyIndex.
func (c *Client) UpdatePolicyAt(ctx context.Context, p *Policy, index uint64) (*Policy, error) {
	return putAt(ctx, c, "/v1/acl/policy/"+p.ID, p, index)
}

// Policy returns one policy.
func (c *Client) Policy(ctx context.Context, link Link) (*Policy, error) {
	return fetch[*Policy](ctx, c, "/v1/acl/policy/"+link.path())
}

// Policies lists the policies by name.
func (c *Client) Policies(ctx context.Context) ([]*Policy, error) {
	return fetch[[]*Policy](ctx, c, "/v1/acl/policies")
}

// DeletePolicy removes a policy, and with it what it gave to roles and tokens.
func (c *Client) DeletePolicy(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodDelete, "/v1/acl/policy/"+id, nil)
}

// CreateRole adds a role, and returns it with its ID.
func (c *Client) CreateRole(ctx context.Context, r *Role) (*Role, error) {
	return put[*Role](ctx, c, "/v1/acl/role", r)
}

// UpdateRole replaces the role with r's ID.
func (c *Client) UpdateRole(ctx context.Context, r *Role) (*Role, error) {
	return put[*Role](ctx, c, "/v1/acl/role/"+r.ID, r)
}

// Role returns one role.
func (c *Client) Role(ctx context.Context, link Link) (*Role, error) {
	return fetch[*Role](ctx, c, "/v1/acl/role/"+link.path())
}

// Roles lists the roles by name.
func (c *Client) Roles(ctx context.Context) ([]*Role, error) {
	return fetch[[]*Role](ctx, c, "/v1/acl/roles")
}

// DeleteRole removes a role, and with it what it gave to tokens.
func (c *Client) DeleteRole(ctx context.Context, id string) error {
	return c.act(ctx, http.MethodDelete, "/v1/acl/role/"+id, nil)
}

// CreateToken adds a token, and returns it with its secret.
func (c *Client) CreateToken(ctx context.Context, t *Token) (*Token, error) {
	return put[*Token](ctx, c, "/v1/acl/token", t)
}

// UpdateToken replaces the rights and description of the token with t's accessor.
func (c *Client) UpdateToken(ctx context.Context, t *Token) (*Token, error) {
	return put[*Token](ctx, c, "/v1/acl/token/"+t.AccessorID, t)
}

// UpdateTokenAt is UpdateToken, but fails with Conflict unless the token has that ModifyIndex.
func (c *Client) UpdateTokenAt(ctx context.Context, t *Token, index uint64) (*Token, error) {
	return putAt(ctx, c, "/v1/acl/token/"+t.AccessorID, t, index)
}

// CloneToken makes a new token with another's rights. An empty description keeps the other's.
func (c *Client) CloneToken(ctx context.Context, accessor, description string) (*Token, error) {
	return put[*Token](ctx, c, "/v1/acl/token/"+accessor+"/clone", Token{Description: description})
}

// Token returns one token. Its secret is hidden from a caller that may not write tokens.
func (c *Client) Token(ctx context.Context, accessor string) (*Token, error) {
	return fetch[*Token](ctx, c, "/v1/acl/token/"+accessor)
}

// Tokens lists the tokens by accessor.
func (c *Client) Tokens(ctx context.Context) ([]*Token, error) {
	return fetch[[]*Token](ctx, c, "/v1/acl/tokens")
}

// DeleteToken revokes a token, also for the calls that it has open.
func (c *Client) DeleteToken(ctx context.Context, accessor string) error {
	return c.act(ctx, http.MethodDelete, "/v1/acl/token/"+accessor, nil)
}

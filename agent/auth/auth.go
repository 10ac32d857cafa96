// Package auth resolves a caller's token to its rights, for the requests that an agent answers itself.
package auth

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

const (
	cachedRightsBytes = 8 << 20
	ruleBytes         = 128
	// leaderTimeout is how long the leader has to say what a token may do. After that
	// any server will do, or the last answer, so that an agent can be run in an outage.
	leaderTimeout = time.Second
)

// Resolver asks the servers, and caches their answers.
type Resolver struct {
	client       *rpc.Client
	isAdminToken func(secret string) bool
	grants       *cache.Cache[*acl.Rights]
}

// NewResolver takes the test for the tokens that came with the keys, which is nil on an agent without a key.
func NewResolver(client *rpc.Client, isAdminToken func(secret string) bool) *Resolver {
	return &Resolver{client, isAdminToken, cache.New(cachedRightsBytes, func(r *acl.Rights) int { return len(r.Rules) * ruleBytes })}
}

// Rights returns what the credential in ctx may do.
func (r *Resolver) Rights(ctx context.Context) (*acl.Rights, error) {
	credential := rpc.CredentialOf(ctx)
	switch {
	case r.isAdminToken == nil:
		return rpc.OpenCaller(credential).Rights, nil
	case credential.Token != "" && r.isAdminToken(credential.Token):
		return acl.Unlimited(structs.AdminID, structs.AdminUser), nil
	}
	q := cache.NewQuery("", r.client, rpc.OwnRights, &structs.None{}, func(g acl.Grant) (*acl.Rights, error) { return g.Compile(), nil })
	soon, cancel := context.WithTimeout(ctx, 2*leaderTimeout)
	defer cancel()
	reply, err := r.grants.GetOrHeld(soon, q, rpc.Default, leaderTimeout)
	if err != nil && structs.CodeOf(err) != structs.Denied {
		reply, err = r.grants.GetOrHeld(ctx, q, rpc.Stale, leaderTimeout)
	}
	if err != nil {
		return nil, err
	}
	if reply.Value.Expired(structs.TimeOf(time.Now())) {
		return nil, structs.ErrNoSuchToken
	}
	return reply.Value, nil
}

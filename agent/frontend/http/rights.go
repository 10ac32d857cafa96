package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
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

func (s *Server) credentialOf(r *http.Request, query url.Values) rpc.Credential {
	var bearer string
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		bearer = strings.TrimSpace(token)
	}
	credential := rpc.Credential{
		Token:    cmp.Or(query.Get("token"), r.Header.Get("X-Consul-Token"), bearer),
		Loopback: rpc.IsLoopback(r.RemoteAddr), User: r.Header.Get("X-Muster-User"),
	}
	return credential.Or(s.DefaultToken(localAddr(r), r.RemoteAddr))
}

// right says whether a request may reach its route's handler.
type right func(*call) error

// byServers is the right of a route whose handler only makes calls, which the servers judge.
func byServers(*call) error { return nil }

// byHandler is the right of a route whose handler asks call.rights about each thing that it touches.
func byHandler(c *call) error {
	_, err := c.rights()
	return err
}

// onAgent is a right to this agent.
func onAgent(level acl.Level) right {
	return func(c *call) error { return c.need(acl.Agent, c.Agent.NodeName, level) }
}

// onCluster is an operator's right.
func onCluster(level acl.Level) right {
	return func(c *call) error { return c.need(acl.Operator, "", level) }
}

// onAnyNode is the right to know that there is a cluster at all.
func onAnyNode(c *call) error {
	rights, err := c.rights()
	if err != nil || rights.Accessor != structs.AnonymousID {
		return err
	}
	return rights.NeedAny(acl.Node, acl.Read)
}

func (c *call) need(resource acl.Resource, name string, level acl.Level) error {
	rights, err := c.rights()
	if err != nil {
		return err
	}
	return rights.Need(resource, name, level)
}

func newRightsCache() *cache.Cache[*acl.Rights] {
	return cache.New(cachedRightsBytes, func(r *acl.Rights) int { return len(r.Rules) * ruleBytes })
}

// rights returns what the caller may do, for a request that the agent answers itself.
func (c *call) rights() (*acl.Rights, error) {
	credential := rpc.CredentialOf(c.ctx)
	switch {
	case c.knownRights != nil:
		return c.knownRights, nil
	case c.IsAdminToken == nil:
		return rpc.OpenCaller(credential).Rights, nil
	case credential.Token != "" && c.IsAdminToken(credential.Token):
		return acl.Unlimited(structs.AdminID, structs.AdminUser), nil
	}
	q := cache.NewQuery("", c.Client, rpc.OwnRights, &structs.None{}, func(g acl.Grant) (*acl.Rights, error) { return g.Compile(), nil })
	ctx, cancel := context.WithTimeout(c.ctx, 2*leaderTimeout)
	defer cancel()
	reply, err := c.grants.GetOrHeld(ctx, q, rpc.Default, leaderTimeout)
	if err != nil && structs.CodeOf(err) != structs.Denied {
		reply, err = c.grants.GetOrHeld(c.ctx, q, rpc.Stale, leaderTimeout)
	}
	if err != nil {
		return nil, err
	}
	if c.knownRights = reply.Value; reply.Value.Expired(structs.TimeOf(time.Now())) {
		return nil, structs.ErrNoSuchToken
	}
	return reply.Value, nil
}

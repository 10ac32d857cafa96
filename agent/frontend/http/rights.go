package httpapi

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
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

// rights returns what the caller may do, for a request that the agent answers itself.
func (c *call) rights() (_ *acl.Rights, err error) {
	if c.knownRights == nil {
		c.knownRights, err = c.Auth.Rights(c.ctx)
	}
	return c.knownRights, err
}

package httpapi

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// guard keeps web pages from using a browser's access to the agent: directly, or
// by pointing a name of their own at its address.
func (s *Server) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := connOf(r)
		conn.BeginCall()
		defer conn.EndCall()
		switch {
		case origins.Check(r) != nil:
			fail(w, structs.Errorf(structs.Denied, "a page of another site may not write to this agent"))
		case s.trustsMachine(r) && !s.isOwnHost(r.Host):
			fail(w, structs.Errorf(structs.Denied, "this agent is open to its own machine only, and %q is not its name; "+
				"use localhost or its IP address, or start the agent with -allow-host %s", r.Host, hostOf(r.Host)))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func localAddr(r *http.Request) net.Addr {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return local
}

func connOf(r *http.Request) *connlimit.Conn { return connlimit.Of(localAddr(r)) }

// trustsMachine reports whether a request gains anything by coming from this machine.
func (s *Server) trustsMachine(r *http.Request) bool {
	if !s.Agent.Keyed() {
		return !s.Agent.Insecure
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // it is a TCP address
	return r.TLS == nil && from.Addr().IsLoopback()
}

// hostOf drops the port of a Host header.
func hostOf(header string) string {
	if name, _, err := net.SplitHostPort(header); err == nil {
		return name
	}
	return header
}

// isOwnHost accepts what no outsider's DNS can answer for, and what the operator has named.
func (s *Server) isOwnHost(header string) bool {
	host := hostOf(header)
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return true
	}
	host = structs.Fold(strings.TrimSuffix(host, "."))
	return host == "" || host == "localhost" || host == structs.Fold(s.Agent.NodeName) || slices.Contains(s.Agent.AllowHosts, host) ||
		strings.HasSuffix(host, ".localhost") || strings.HasSuffix(host, "."+s.Agent.Domain)
}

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

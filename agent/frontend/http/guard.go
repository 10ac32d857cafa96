package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/connlimit"
	"github.com/muster-cluster/muster/structs"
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

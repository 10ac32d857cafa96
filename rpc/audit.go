package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Auditor keeps the audit trail.
type Auditor interface {
	// Wants reports whether one of structs.AuditOptions has been asked for.
	Wants(option string) bool
	// Record returns once the record is in the log.
	Record(context.Context, structs.AuditRecord) error
	// Count adds one to the like of it, and returns at once.
	Count(structs.AuditRecord)
}

// SetAuditor has calls recorded. Call it before any is served.
func (s *Server) SetAuditor(a Auditor) { s.auditor = a }

// action is what the trail says of a request. One without a name is left out.
type action struct {
	name, detail string
	targets      []string
	// first has the record made before the call, which may have effects however it ends.
	first bool
}

func did(name string, targets ...string) action { return action{name: name, targets: targets} }

// with adds a detail, if the condition holds.
func (a action) with(condition bool, format string, args ...any) action {
	if condition {
		a.detail = strings.TrimPrefix(a.detail+", "+fmt.Sprintf(format, args...), ", ")
	}
	return a
}

// audited has a method's calls recorded.
func (g guard[Q]) audited(describe func(*Q) action) guard[Q] {
	g.describe = describe
	return g
}

// auditedOn is audited for a method that is recorded only on request.
func (g guard[Q]) auditedOn(option string, describe func(*Q) action) guard[Q] {
	g.describe, g.auditOption = describe, option
	return g
}

func named(name string) func(*structs.Named) action {
	return func(q *structs.Named) action { return did(name, q.Name) }
}

// Source is where a call has come from, for the audit trail. It is apart from the Credential, by which replies are shared.
type Source struct {
	Address string `codec:"a,omitempty"`
	Agent   string `codec:"n,omitempty"`
}

type sourceKey struct{}

// WithSource returns a context whose calls are recorded as from that address.
func WithSource(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, sourceKey{}, address)
}

func (c *Client) sourceOf(ctx context.Context) *Source {
	address, _ := ctx.Value(sourceKey{}).(string)
	if host, _, err := net.SplitHostPort(address); err == nil {
		return &Source{Address: host, Agent: c.Name}
	}
	return nil
}

func (req *Request[Q]) recordOf(a action) structs.AuditRecord {
	source := cmp.Or(req.Source, &Source{})
	record := structs.AuditRecord{User: "(unknown token)", From: source.Address, Via: source.Agent, Action: a.name, Targets: a.targets, Detail: a.detail}
	if c := req.Caller; c != nil {
		record.User, record.Accessor, record.Via = c.User, c.Accessor, cmp.Or(c.Node, source.Agent)
		if c.Accessor == structs.AnonymousID || c.User == "" {
			record.User, record.Accessor = "anonymous", ""
		}
	}
	record.Abridge()
	return record
}

// Audit returns the record that a write's handler must put in its command, or nil.
func (req *Request[Q]) Audit() *structs.AuditRecord {
	if req.describe == nil {
		return nil
	}
	record := req.recordOf(req.describe(req.Body))
	if record.Class = req.class; record.Action == "" {
		return nil
	}
	return &record
}

// beginAudit is for a request that has been admitted.
func (g guard[Q]) beginAudit(s *Server, req *Request[Q]) {
	switch req.describe, req.class = nil, structs.AuditChange; {
	case s.auditor == nil:
	case g.auditOption == "":
		req.describe = g.describe
	case s.auditor.Wants(g.auditOption):
		req.describe, req.class = g.describe, structs.AuditRequested
	}
}

// countDenial passes over any other error.
func (g guard[Q]) countDenial(s *Server, req *Request[Q], err error) {
	if s.auditor == nil || err == nil || structs.CodeOf(err) != structs.Denied {
		return
	}
	var a action
	if g.describe != nil && req.Caller != nil { // its body has then been checked
		a = g.describe(req.Body)
	}
	a.name = cmp.Or(a.name, g.name)
	record := req.recordOf(a)
	record.SetOutcome(err)
	s.auditor.Count(record)
}

// withAudit gives a call that is no command an entry of its own. No reply leaves without that.
func withAudit[Q, R any](s *Server, h Handler[Q, R]) Handler[Q, R] {
	return func(ctx context.Context, req *Request[Q]) (none R, _ Meta, _ error) {
		record := req.Audit()
		if record == nil {
			return h(ctx, req)
		}
		isFirst := req.describe(req.Body).first
		if record.Result = structs.AuditBegun; isFirst {
			if err := s.auditor.Record(ctx, *record); err != nil {
				return none, Meta{}, err
			}
		}
		reply, meta, err := h(ctx, req)
		_, isRedirected := errors.AsType[*Redirect](err)
		switch record.SetOutcome(err); {
		case isRedirected || isFirst && err == nil:
		case err != nil:
			s.auditor.Count(*record)
		default:
			if err := s.auditor.Record(ctx, *record); err != nil {
				return none, Meta{}, err
			}
		}
		return reply, meta, err
	}
}

package rpc

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// guard is the part of a method's declaration that decides who may call it.
type guard[Q any] struct {
	method
	right Right[Q]
	// describe is nil unless calls are in the audit trail, and auditOption is set if they are only on request.
	describe    func(*Q) action
	auditOption string
}

func declare[Q any](name string, right Right[Q]) guard[Q] {
	g := guard[Q]{method: method{name: name}, right: right}
	declared = append(declared, g)
	return g
}

// admit checks a request and its caller, and sets req.Caller. Nothing reaches a handler any other way.
func (g guard[Q]) admit(ctx context.Context, auth Authenticator, req *Request[Q], freshness Freshness) (err error) {
	if req.Body == nil {
		req.Body = new(Q)
	}
	if req.Caller, err = auth.Identify(ctx, req.Credential, freshness); err != nil {
		return err
	}
	if body, ok := any(req.Body).(interface{ Normalize() error }); ok {
		if err := body.Normalize(); err != nil {
			return err
		}
	}
	if req.Caller.Open {
		return nil
	}
	return g.right(req.Caller, req.Body)
}

func guarded[Q, R any](s *Server, g guard[Q], freshness Freshness, h Handler[Q, R]) Handler[Q, R] {
	return func(ctx context.Context, req *Request[Q]) (reply R, _ Meta, _ error) {
		if err := g.admit(ctx, s.auth, req, freshness); err != nil {
			g.countDenial(s, req, err)
			return reply, Meta{}, err
		}
		g.beginAudit(s, req)
		return h(ctx, req)
	}
}

var errRightsChanged = errors.New("the caller's rights have changed")

// whileRightsLast runs a long call with a context that ends once holds is false. It asks
// whenever anybody's rights change, and when the caller's token expires.
func whileRightsLast(ctx context.Context, auth Authenticator, caller *Caller, holds func() bool, call func(context.Context) error) error {
	if caller.Version == 0 {
		return call(ctx)
	}
	var expired <-chan time.Time
	if caller.Expires != 0 {
		expired = time.After(time.Until(caller.Expires.Std()))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for ctx.Err() == nil {
			changed, done := auth.RightsChanged()
			if !holds() {
				cancel(errRightsChanged)
			}
			select {
			case <-changed:
			case <-expired:
				cancel(errRightsChanged)
			case <-ctx.Done():
			}
			done()
		}
	})
	err := call(ctx)
	cancel(nil)
	if watching.Wait(); err != nil && errors.Is(context.Cause(ctx), errRightsChanged) {
		return errRightsChanged
	}
	return err
}

// serve ends a stream whose caller loses the right to it.
func (m Stream[Q, R]) serve(ctx context.Context, s *Server, req *Request[Q], stream func(context.Context) error) error {
	auth := s.auth
	if err := m.admit(ctx, auth, req, Leading); err != nil {
		m.countDenial(s, req, err)
		return err
	}
	if m.beginAudit(s, req); req.describe != nil {
		record := req.Audit()
		record.Result = structs.AuditBegun
		if err := s.auditor.Record(ctx, *record); err != nil {
			return err
		}
	}
	recheck := func() error {
		caller, err := auth.Identify(ctx, req.Credential, Leading)
		if err != nil {
			return err
		}
		return m.right(caller, req.Body)
	}
	err := whileRightsLast(ctx, auth, req.Caller, func() bool { return recheck() == nil }, stream)
	if errors.Is(err, errRightsChanged) {
		return cmp.Or(recheck(), err)
	}
	return err
}

// serve answers a read with the rights that its caller has when the answer is ready.
func (m Read[Q, R]) serve(ctx context.Context, s *Server, req *Request[Q], h Handler[Q, R]) (reply R, meta Meta, err error) {
	auth, freshness := s.auth, Leading
	if req.Options.Consistency == Stale {
		freshness = CaughtUp
	}
	req = new(*req) // the options change below, and a local caller would see that
	if err := m.admit(ctx, auth, req, freshness); err != nil {
		m.countDenial(s, req, err)
		return reply, meta, err
	}
	version := req.Caller.Version
	if opts := &req.Options; opts.Have != 0 && opts.Rights != version {
		opts.Have, opts.Wait = 0, 0
	}
	if req.Options.Wait == 0 {
		reply, meta, err = h(ctx, req)
	} else {
		unchanged := func() bool {
			caller, err := auth.Identify(ctx, req.Credential, freshness)
			return err == nil && caller.Version == version
		}
		err = whileRightsLast(ctx, auth, req.Caller, unchanged, func(ctx context.Context) (err error) {
			reply, meta, err = h(ctx, req)
			return err
		})
		if err == nil || errors.Is(err, errRightsChanged) {
			err = cmp.Or(m.admit(ctx, auth, req, freshness), err)
		}
		if errors.Is(err, errRightsChanged) || err == nil && req.Caller.Version != version {
			req.Options.Have, req.Options.Wait = 0, 0
			reply, meta, err = h(ctx, req)
		}
	}
	if err != nil {
		var none R
		return none, Meta{}, err
	}
	if meta.Rights = req.Caller.Version; !meta.Unchanged && !req.Caller.IsUnlimited() {
		visible := m.aclFilter(req.Caller, reply)
		reply, meta.Filtered = visible, !reflect.DeepEqual(visible, reply)
	}
	if most := req.Options.MostBytes; most > 0 && !meta.Unchanged {
		if bytes := structs.Weigh(&reply); bytes > most {
			var none R
			reply, meta.Withheld = none, bytes
		}
	}
	return reply, meta, nil
}

// Right says whether a caller may make a request. Every method is declared with one.
type Right[Q any] func(*Caller, *Q) error

// ACLFilter returns the part of a result that a caller may see. The result is shared,
// so it must not be changed. Every read is declared with one.
type ACLFilter[R any] func(*Caller, R) R

// anybody is the right of a read whose ACL filter does all the work.
func anybody[Q any](*Caller, *Q) error { return nil }

// whole is the ACL filter of a read whose right does all the work.
func whole[R any](_ *Caller, result R) R { return result }

// needs is the right to a resource that is one thing, such as acl.Operator.
func needs[Q any](resource acl.Resource, level acl.Level) Right[Q] {
	return func(c *Caller, _ *Q) error { return c.Need(resource, "", level) }
}

// insiders are the cluster's servers, and callers with a token or on loopback.
func insiders[Q any](c *Caller, _ *Q) error {
	if c.Stranger && !c.Server {
		return c.Refuse("may see the cluster's status only from the agent's own machine")
	}
	return nil
}

// servers is the right of a call between servers. No token gives it.
func servers[Q any](c *Caller, _ *Q) error {
	if !c.Open && !c.Server {
		return structs.Errorf(structs.Denied, "Permission denied: only a server may make this call")
	}
	return nil
}

// nodeItself is the right of a call that an agent makes about its own node. No token gives it.
func nodeItself[Q any](nodeOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error {
		if node := nodeOf(q); !c.Open && (c.Node == "" || structs.Fold(c.Node) != structs.Fold(node)) {
			return structs.Errorf(structs.Denied, "Permission denied: only the enrolled agent of node %q may make this call", node)
		}
		return nil
	}
}

// those returns an ACL filter that keeps the items that the caller may see.
func those[T any](visible func(*Caller, T) bool) ACLFilter[[]T] {
	return func(c *Caller, items []T) []T {
		return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !visible(c, item) })
	}
}

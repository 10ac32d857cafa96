package rpc

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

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

package rpc

import "context"

// Origin is the agent that made a call, as far as its key proves that. On an open
// cluster, and for an agent that has yet to enrol, it is the zero value.
type Origin struct {
	// Node is the name to which the agent's key is bound.
	Node string
	// Server is set if it has proved that it holds the server key.
	Server bool
}

type originKey struct{}

// WithOrigin returns the context in which a handler serves a call from origin.
func WithOrigin(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, originKey{}, origin)
}

// OriginOf returns who made the call that a handler serves.
func OriginOf(ctx context.Context) Origin {
	origin, _ := ctx.Value(originKey{}).(Origin)
	return origin
}

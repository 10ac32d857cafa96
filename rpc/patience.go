package rpc

import (
	"context"
	"time"
)

type patienceKey struct{}

// WithPatience returns a context whose calls give a server that much longer to answer, for work that is slow by nature.
func WithPatience(ctx context.Context, extra time.Duration) context.Context {
	return context.WithValue(ctx, patienceKey{}, extra)
}

func patienceOf(ctx context.Context) time.Duration {
	extra, _ := ctx.Value(patienceKey{}).(time.Duration)
	return extra
}

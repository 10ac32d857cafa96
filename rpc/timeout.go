package rpc

import (
	"context"
	"time"
)

type timeoutKey struct{}

// WithTimeout returns a context whose calls give a server that much longer to answer, for work that is slow by nature.
func WithTimeout(ctx context.Context, extra time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, extra)
}

func timeoutOf(ctx context.Context) time.Duration {
	extra, _ := ctx.Value(timeoutKey{}).(time.Duration)
	return extra
}

package runner

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/muster-cluster/muster/rpc"
)

const (
	firstPause = 10 * time.Millisecond
	// longestPause leaves several tries within the time that the leader gives a node to reconnect.
	longestPause = 500 * time.Millisecond
)

// backoff spaces the tries of one loop, and keeps a lasting failure from filling the log.
type backoff struct {
	// failures counts those in a row.
	failures int
	lastErr  string
}

func (b *backoff) succeed() { *b = backoff{} }

// fail counts a failure, and reports whether it differs from the one before.
func (b *backoff) fail(err error) (news bool) {
	news, b.lastErr = err.Error() != b.lastErr, err.Error()
	b.failures++
	return news
}

// pause reports false if ctx ends first.
func (b *backoff) pause(ctx context.Context) bool {
	limit := min(firstPause<<min(b.failures, 16), longestPause)
	return rpc.Sleep(ctx, limit/2+rand.N(limit/2))
}

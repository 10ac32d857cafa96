package rpc

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// A leader whose machine has failed closes no connection. Calls to it would wait out their timeouts,
// and watches the keepalive, long after the others have elected another.

const (
	// doubtAfter is a little more than the servers take to replace such a leader in a small cluster. It is also the longest pause between two questions.
	doubtAfter = 500 * time.Millisecond
	// doubtPause separates a client's questions, however many of its calls wait.
	doubtPause = 100 * time.Millisecond
)

// doubt hangs up on a leader that is slow to answer, if another server says that it has been replaced.
// All calls to it then go to the new one. It ends with ctx, or at stop.
func (c *Client) doubt(ctx context.Context, leader string) (stop func() bool) {
	return time.AfterFunc(doubtAfter, func() {
		ctx, cancel := context.WithTimeout(WithCredential(ctx, Credential{Loopback: true}), attemptTimeout+Spread(c.router.members())) // the lease grows by as much
		defer cancel()
		for pause := doubtPause; ctx.Err() == nil; pause = min(2*pause, doubtAfter) {
			if last, now := c.doubted.Load(), time.Now().UnixNano(); max(now-last, last-now) >= int64(doubtPause) && c.doubted.CompareAndSwap(last, now) {
				c.hangUpIfDeposed(ctx, leader)
			}
			Sleep(ctx, pause)
		}
	}).Stop
}

func (c *Client) hangUpIfDeposed(ctx context.Context, leader string) {
	status, err := ServerStatus.CallAt(ctx, c, c.router.another(true, leader), &structs.None{})
	if err == nil && status.Leader != "" && status.Leader != leader {
		c.pool.hangUp(leader)
	}
}

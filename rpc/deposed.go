package rpc

import (
	"context"
	"log/slog"
	"slices"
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
				c.hangUpIfDeposed(ctx, leader, c.router.another(true, leader))
			}
			Sleep(ctx, pause)
		}
	}).Stop
}

// FollowLeaders frees the watches and streams that wait on an earlier leader, whenever a server announces its lead.
// They cannot doubt a leader themselves, since its silence is normal for them.
func (c *Client) FollowLeaders(ctx context.Context, announced <-chan string, log *slog.Logger) {
	ctx = WithCredential(ctx, Credential{Loopback: true})
	for ctx.Err() == nil {
		select {
		case leader := <-announced:
			if !slices.Contains(c.router.servers(), leader) {
				continue
			}
			c.router.remember(true, leader) // if that is false, it costs a call one redirect
			if len(c.pool.awaitedBeside(leader)) == 0 || !c.AwaitTurn(ctx) {
				continue
			}
			for _, earlier := range c.pool.awaitedBeside(leader) {
				if c.hangUpIfDeposed(ctx, earlier, leader) {
					log.Info("hung up on a leader that has been replaced", "server", earlier, "by", leader)
				}
			}
			Sleep(ctx, doubtPause)
		case <-ctx.Done():
		}
	}
}

func (c *Client) hangUpIfDeposed(ctx context.Context, leader, asked string) bool {
	status, err := ServerStatus.CallAt(ctx, c, asked, &structs.None{})
	if err != nil || status.Leader == "" || status.Leader == leader {
		return false
	}
	c.router.passOver(leader)
	c.pool.hangUp(leader)
	return true
}

func (p *pool) waitOn(leader string) (done func()) {
	b, err := p.get(leader)
	if err != nil {
		return func() {}
	}
	b.waits.Add(1)
	return func() { b.waits.Add(-1) }
}

// awaitedBeside lists the other servers that something takes for the leader.
func (p *pool) awaitedBeside(leader string) (others []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for address, b := range p.batchers {
		if address != leader && b.waits.Load() > 0 {
			others = append(others, address)
		}
	}
	return others
}

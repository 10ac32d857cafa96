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

// FollowLeaders frees the watches and streams that wait on a failed leader, whenever a server announces its lead.
// They cannot doubt a leader themselves, since its silence is normal for them.
func (c *Client) FollowLeaders(ctx context.Context, announced <-chan string, log *slog.Logger) {
	for pause := time.Duration(0); Sleep(ctx, pause); pause = doubtPause {
		select {
		case leader := <-announced:
			c.turnTo(WithCredential(ctx, Credential{Loopback: true}), leader, log)
		case <-ctx.Done():
		}
	}
}

// turnTo checks an announcement, which may be old or false. An earlier leader that answers ends its calls itself.
func (c *Client) turnTo(ctx context.Context, leader string, log *slog.Logger) {
	isNews := c.router.first(true) != leader || len(c.pool.awaitedBeside(leader)) > 0
	if !isNews || !slices.Contains(c.router.servers(), leader) || !c.AwaitTurn(ctx) {
		return
	}
	if status, err := ServerStatus.CallAt(ctx, c, leader, &structs.None{}); err != nil || status.Leader != leader {
		return
	}
	c.router.remember(true, leader)
	for _, earlier := range c.pool.awaitedBeside(leader) {
		asking, cancel := context.WithTimeout(ctx, doubtAfter/2)
		_, err := ServerStatus.CallAt(asking, c, earlier, &structs.None{})
		if cancel(); err != nil {
			log.Info("hung up on a leader that has been replaced", "server", earlier, "by", leader)
			c.pool.hangUp(earlier)
		}
	}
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

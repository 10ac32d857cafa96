package agent

import (
	"context"
	"sync"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// handOverTimeout bounds the handing over of the leadership when a server stops.
const handOverTimeout = 3 * time.Second

// departure carries a request to leave from a front end to the agent's own goroutine,
// so that it goes on if the caller hangs up.
type departure struct {
	ask         func()
	asked, done chan struct{}
	err         error
}

func newDeparture() *departure {
	d := &departure{asked: make(chan struct{}), done: make(chan struct{})}
	d.ask = sync.OnceFunc(func() { close(d.asked) })
	return d
}

// request returns once the agent has left.
func (d *departure) request(ctx context.Context) error {
	d.ask()
	select {
	case <-d.done:
		return d.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// requestLeave refuses if the cluster would lose its quorum, or any volume. A server that knows no other is free to go.
func (a *agent) requestLeave(ctx context.Context) error {
	if a.runner != nil && !a.cfg.Dev {
		if volumes := a.runner.Volumes(); len(volumes) > 0 {
			return structs.Errorf(structs.Conflict, "node %q has the volumes of %s, such as %s, which would be left behind; `muster drain %[1]s` moves them, and `muster volume delete` gives them up",
				a.cfg.NodeName, structs.Plural(len(volumes), "container"), volumes[0])
		}
	}
	if a.server != nil && a.server.HasOtherVoters() {
		if _, err := rpc.MayLeave.Call(ctx, a.client, &structs.Named{Name: a.dir.NodeID}); err != nil {
			return err
		}
	}
	return a.departure.request(ctx)
}

// live returns when the agent is ready for its parts to stop.
func (a *agent) live(ctx context.Context, work *stage) {
	defer close(a.departure.done)
	select {
	case <-a.departure.asked:
		if a.departure.err = a.leave(ctx); a.departure.err == nil {
			return
		}
	case <-ctx.Done():
	}
	a.departure.err = structs.Errorf(structs.Unavailable, "node %q stopped before it had left; start it, and try again", a.cfg.NodeName)
	a.withdraw(work)
}

// leave empties the node and takes it out of the cluster for good.
func (a *agent) leave(ctx context.Context) error {
	a.log.Info("leaving the cluster")
	if a.runner != nil {
		if err := a.runner.Leave(ctx); err != nil {
			return err
		}
	}
	if a.server == nil {
		return a.leavePool()
	}
	a.server.StepDown(ctx)
	err := a.leavePool()
	a.server.AwaitRemoval(ctx)
	return err
}

// withdraw prepares for a stop after which the agent may well return. A server
// keeps its vote, and a node with containers or volumes its place.
func (a *agent) withdraw(work *stage) {
	a.log.Info("stopping")
	_ = work.stop() // Run reports it
	if a.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		a.server.StepDown(ctx)
	} else if a.runner == nil || a.runner.Live()+len(a.runner.Volumes()) == 0 {
		if err := a.leavePool(); err != nil {
			a.log.Warn("could not tell the others of leaving", "error", err)
		}
	}
}

package command

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/rpc"
)

const (
	// outageLimit is how long a command that is waiting outlasts a missing agent, leader or node.
	outageLimit = 2 * time.Minute
	outagePause = 250 * time.Millisecond
	// followPause keeps a busy application from making its followers busy too.
	followPause = 10 * time.Millisecond
)

// persist repeats a read while it fails in a way that may pass.
func (in *invocation) persist(ctx context.Context, read func() error) error {
	var giveUp time.Time
	for {
		switch err := read(); {
		case !api.IsTemporary(err):
			return err
		case giveUp.IsZero():
			giveUp = time.Now().Add(outageLimit)
			in.warn("%v; trying again", err)
		case time.Now().After(giveUp):
			return err
		}
		if !rpc.Sleep(ctx, outagePause) {
			return ctx.Err()
		}
	}
}

// follow passes each version of a result to see, until that reports true or fails.
func follow[T any](ctx context.Context, in *invocation, read func(api.Query) (T, uint64, error), see func(T) (done bool, _ error)) error {
	var q api.Query
	for {
		var result T
		err := in.persist(ctx, func() (err error) {
			result, q.Index, err = read(q)
			return err
		})
		if err != nil {
			return err
		}
		if done, err := see(result); done || err != nil {
			return err
		}
		rpc.Sleep(ctx, followPause)
	}
}

func (in *invocation) followApplication(ctx context.Context, name string, see func(*api.Application) (done bool, _ error)) error {
	return follow(ctx, in, func(q api.Query) (*api.Application, uint64, error) { return in.client.Application(ctx, name, q) }, see)
}

func (in *invocation) followContainers(ctx context.Context, application string, see func([]api.Container) (done bool, _ error)) error {
	return follow(ctx, in, func(q api.Query) ([]api.Container, uint64, error) { return in.client.Containers(ctx, application, q) }, see)
}

// within returns a context that ends after timeout, unless that is 0.
func (in *invocation) within(timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(in.ctx)
	}
	return context.WithTimeout(in.ctx, timeout)
}

package command

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/api"
)

// The pauses of a command that polls: after a failure, and after an answer.
const (
	outagePause = 250 * time.Millisecond
	followPause = 10 * time.Millisecond
)

func (in *invocation) follower() api.Follower { return api.Follower{Client: in.client, Note: in.warn} }

func (in *invocation) persist(ctx context.Context, read func() error) error {
	return in.follower().Persist(ctx, read)
}

func follow[T any](ctx context.Context, in *invocation, read func(api.Query) (T, uint64, error), see func(T) (done bool, _ error)) error {
	return api.Follow(ctx, in.follower(), read, see)
}

func (in *invocation) followApplication(ctx context.Context, name string, see func(*api.Application) (done bool, _ error)) error {
	return in.follower().Application(ctx, name, see)
}

func (in *invocation) followContainers(ctx context.Context, application string, see func([]api.Container) (done bool, _ error)) error {
	return in.follower().Containers(ctx, application, see)
}

// within returns a context that ends after timeout, unless that is 0.
func (in *invocation) within(timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(in.ctx)
	}
	return context.WithTimeout(in.ctx, timeout)
}

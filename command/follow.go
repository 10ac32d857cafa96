package command

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// The pauses of a command that polls: after a failure, and after an answer.
const (
	outagePause = 250 * time.Millisecond
	followPause = 10 * time.Millisecond
)

func (in *invocation) follower() api.Follower { return api.Follower{Client: in.client, Note: in.warn} }

// within returns a context that ends after timeout, unless that is 0.
func (in *invocation) within(timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(in.ctx)
	}
	return context.WithTimeout(in.ctx, timeout)
}

func (in *invocation) noSuchApplication(name string) error {
	apps, _, _ := in.client.Applications(in.ctx, api.Query{}) // they serve only for a hint
	names := structs.Each(apps, func(app api.Application) string { return app.Name })
	return structs.NoSuchApplication(name, names)
}

// findContainer relies on a container's ID starting with its application's name.
func (in *invocation) findContainer(id string) *api.Container {
	containers, _, _ := in.client.Containers(in.ctx, id[:max(strings.LastIndex(id, "-"), 0)], api.Query{}) // a failure finds none
	if i := slices.IndexFunc(containers, func(c api.Container) bool { return c.ID == id }); i >= 0 {
		return &containers[i]
	}
	return nil
}

// listVisible returns the records that the token may see, and warns if there are others. what says which, and the right that they take.
func listVisible[T any](in *invocation, what string, list func(*api.Client) ([]T, uint64, error)) (_ []T, someHidden bool, _ error) {
	records, _, err := list(in.client.Strict())
	if api.CodeOf(err) != api.Denied {
		return records, false, err
	}
	if records, _, err = list(in.client); err == nil {
		in.warn("this token may not see every %s", what)
	}
	return records, true, err
}

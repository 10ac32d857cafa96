package terraform

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

const (
	defaultTimeout = 10 * time.Minute
	// explainTimeout bounds the reads that say why a wait has failed.
	explainTimeout = 15 * time.Second
	// maxNamed is how many containers an error names.
	maxNamed = 20
)

func waitingFields() fields {
	return fields{
		{name: "timeout", of: cty.String, role: option, about: "How long to wait for it to be ready, to end or to go. By default `\"10m\"`"},
		{name: "detach", of: cty.Bool, role: option, about: "Do not wait for it to be ready or to end"},
		{name: "force_destroy", of: cty.Bool, role: option, about: "On destroy, end held containers too. It must have been applied before"},
	}
}

func timeoutOf(o object) (time.Duration, error) {
	if !isGiven(o["timeout"]) {
		return defaultTimeout, nil
	}
	timeout, err := structs.ParseDuration(o.text("timeout"))
	if err == nil && timeout <= 0 {
		err = fmt.Errorf("%s leaves no time to wait; give more than that, or leave the setting out", timeout)
	}
	return timeout.Std(), at("timeout", err)
}

// wait gives follow as long as the state allows.
func wait(ctx context.Context, client *api.Client, state object, follow func(context.Context, api.Follower) error) error {
	timeout, err := timeoutOf(state)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	switch err := follow(ctx, api.Follower{Client: client, Note: func(string, ...any) {}}); {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the timeout of %s is over", timeout)
	case errors.Is(err, context.Canceled):
		return errors.New("the wait was interrupted")
	default:
		return err
	}
}

func isStopped(app *api.Application) bool {
	return app.State == api.StateStopping || app.State == api.StateStopped
}

// awaitReady waits until a fleet is ready or its canaries are, or a job has ended or is on its schedule.
func awaitReady(ctx context.Context, client *api.Client, state object, written revision) error {
	if state.flag("detach") {
		return nil
	}
	number, _ := state["revision"].AsBigFloat().Int64()
	err := wait(ctx, client, state, func(ctx context.Context, f api.Follower) error {
		return f.Await(ctx, api.Applied{Name: state.text("name"), Revision: int(number), SpecIndex: written[""]}, func(*api.Application) {})
	})
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	if why, unread := client.Why(ctx, state.text("name")); unread == nil {
		err = fmt.Errorf("%w\n\n%s", err, why)
	}
	return fmt.Errorf("%s is applied, but %w", state.text("name"), err)
}

func removeApplication(ctx context.Context, client *api.Client, state object) error {
	name := state.text("name")
	if err := client.Delete(ctx, name, state.flag("force_destroy")); err != nil {
		return err
	}
	err := ignoreMissing(wait(ctx, client, state, func(ctx context.Context, f api.Follower) error {
		return f.Application(ctx, name, func(*api.Application) (bool, error) { return false, nil })
	}))
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), explainTimeout)
	defer cancel()
	containers, _, _ := client.Containers(ctx, name, api.Query{}) // without them, there is still the cause
	return fmt.Errorf("%s is not gone yet, and %w.%s\n\nIt goes when its last container ends; destroy it again then. "+
		"Only force_destroy, or `muster delete -force %[1]s`, ends held containers", name, err, nameLive(containers))
}

func nameLive(containers []api.Container) string {
	var lines []string
	for _, c := range containers {
		switch {
		case c.Ended():
		case c.Held:
			lines = append(lines, fmt.Sprintf("\n  %s on node %s is held", c.ID, c.Node))
		default:
			lines = append(lines, fmt.Sprintf("\n  %s on node %s is %s", c.ID, c.Node, c.Phase))
		}
	}
	if more := len(lines) - maxNamed; more > 0 {
		lines = append(lines[:maxNamed], fmt.Sprintf("\n  and %d more", more))
	}
	return strings.Join(lines, "")
}

package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "stop", arguments: "NAME", summary: "End the containers of a fleet or job, and keep its definition; or end one container", setup: stop,
		examples: []string{"muster stop web", "muster stop web-4kq7zr2m"},
	},
	command{
		name: "delete", arguments: "NAME", summary: "End the containers of a fleet or job, and forget it; or delete an empty queue", setup: deleteApplication,
		examples: []string{"muster delete web", "muster delete -queue batch"},
	},
)

func stop(in *invocation) action {
	return in.withEnding(func(e ending) error {
		if c := in.containerNamed(e.name); c != nil {
			return in.endContainer(c, e, "stopped", (*api.Client).StopContainer)
		}
		return in.end(e, "stopped", (*api.Client).Stop)
	})
}

func deleteApplication(in *invocation) action {
	queue := in.flags.Bool("queue", false, "delete the queue of that name, which must be empty")
	return in.withEnding(func(e ending) error {
		switch {
		case *queue && e.force:
			return in.refuseUnused("with -queue: a queue must be empty", "force")
		case *queue:
			return in.deleteQueue(e.name)
		default:
			return in.end(e, "deleted", (*api.Client).Delete)
		}
	})
}

// ending is what stop and delete are told.
type ending struct {
	name          string
	force, detach bool
}

func (in *invocation) withEnding(run func(ending) error) action {
	var e ending
	in.flags.BoolVar(&e.force, "force", false, "end held containers too, and give up on those whose node is silent")
	in.flags.BoolVar(&e.detach, "detach", false, "return once the change is recorded")
	return in.connect(1, 1, func() error {
		e.name = in.args[0]
		return run(e)
	})
}

// end waits for the containers that will end soon, and names those that will not.
func (in *invocation) end(e ending, done string, order func(*api.Client, context.Context, string, bool) error) error {
	name := e.name
	var steps []api.Step
	if app, _, err := in.client.Application(in.ctx, name, api.Query{}); err == nil && app.IsRun() {
		steps, _ = in.pipelineOf(app)
	}
	if err := order(in.client, in.ctx, name, e.force); err != nil || e.detach {
		return err
	}
	for _, step := range steps {
		if err := in.follower().Containers(in.ctx, step.Name, func(containers []api.Container) (bool, error) {
			return !slices.ContainsFunc(containers, func(c api.Container) bool { return !c.Ended() && c.Phase != api.PhaseUnknown }), nil
		}); err != nil {
			return err
		}
	}
	var left []api.Container
	err := in.follower().Containers(in.ctx, name, func(containers []api.Container) (bool, error) {
		left = slices.DeleteFunc(containers, func(c api.Container) bool { return c.Ended() })
		if slices.ContainsFunc(left, func(c api.Container) bool { return c.Drain == nil }) {
			if app, _, err := in.client.Application(in.ctx, name, api.Query{}); err == nil && app.Live > 0 && app.State != api.StateStopping && app.EndedAt.IsZero() {
				return true, fmt.Errorf("%s %s: somebody has started it again", app.Kind, name)
			}
		}
		return !slices.ContainsFunc(left, func(c api.Container) bool { return c.Phase != api.PhaseUnknown && (e.force || !c.Held) }), nil
	})
	switch {
	case err != nil:
		return err
	case len(left) > 0:
		in.say("%s will be %s after %s, held or on a silent node; -force does not wait for them", name, done, structs.Plural(len(left), "container"))
		in.showContainers(&api.Application{}, left, true)
	default:
		in.say("%s: %s", name, done)
	}
	if volumes, _, _ := in.client.Volumes(in.ctx, name, api.Query{}); len(volumes) > 0 && done == "deleted" { // it is only a reminder
		in.warn("%s left, with the data; applying %s again uses that, and `muster volume delete %[2]s` frees it", structs.Plural(len(volumes), "volume"), name)
	}
	return nil
}

// containerNamed returns nil unless the name is a container's, and no application's.
func (in *invocation) containerNamed(name string) *api.Container {
	if !strings.ContainsAny(name, "-/") {
		return nil
	} else if _, _, err := in.client.Application(in.ctx, name, api.Query{}); api.CodeOf(err) != api.NotFound {
		return nil
	}
	return in.findContainer(name)
}

// endContainer waits for its end, unless it is held.
func (in *invocation) endContainer(c *api.Container, e ending, done string, order func(*api.Client, context.Context, string, bool) error) error {
	if err := order(in.client, in.ctx, c.ID, e.force); err != nil || e.detach {
		return err
	}
	isHeld := false
	err := in.follower().Containers(in.ctx, c.Application, func(containers []api.Container) (bool, error) {
		live := filtered(containers, func(other api.Container) bool { return other.ID == c.ID && !other.Ended() })
		isHeld = len(live) > 0 && live[0].Held && !e.force
		return len(live) == 0 || isHeld, nil
	})
	if err == nil && isHeld {
		in.say("%s will be %s once it is no longer held; -force does not wait for that", c.ID, done)
	} else if err == nil {
		in.say("%s: %s", c.ID, done)
	}
	return err
}

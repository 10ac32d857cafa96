package command

import (
	"context"
	"slices"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{name: "stop", arguments: "NAME", summary: "End the containers of a fleet or job, and keep its definition", run: stop},
	command{name: "delete", arguments: "NAME", summary: "End the containers of a fleet or job, and forget it", run: deleteApplication},
)

func stop(in *invocation) error { return in.end("stopped", (*api.Client).Stop) }

func deleteApplication(in *invocation) error { return in.end("deleted", (*api.Client).Delete) }

// end waits for the containers that will end soon, and names those that will not.
func (in *invocation) end(done string, order func(*api.Client, context.Context, string, bool) error) error {
	force := in.flags.Bool("force", false, "end held containers too, and give up on those whose node is silent")
	detach := in.flags.Bool("detach", false, "return once the change is recorded")
	if err := in.connect(1, 1); err != nil {
		return err
	}
	name := in.args[0]
	if err := order(in.client, in.ctx, name, *force); err != nil || *detach {
		return err
	}
	var left []api.Container
	err := in.followContainers(in.ctx, name, func(containers []api.Container) (bool, error) {
		left = slices.DeleteFunc(containers, func(c api.Container) bool { return c.Ended() })
		return !slices.ContainsFunc(left, func(c api.Container) bool { return c.Phase != api.PhaseUnknown && (*force || !c.Held) }), nil
	})
	switch {
	case err != nil:
		return err
	case len(left) > 0:
		in.say("%s will be %s after %s, held or on a silent node; -force does not wait for them", name, done, structs.Plural(len(left), "container"))
		in.showContainers(left, true)
	default:
		in.say("%s: %s", name, done)
	}
	return nil
}

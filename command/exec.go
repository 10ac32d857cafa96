package command

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{
		name: "exec", arguments: "NAME -- COMMAND...", summary: "Run a command beside a container, and return its exit status", setup: execIn,
		examples: []string{"muster exec web -- ls -l"},
	},
)

func execIn(in *invocation) action {
	interactive := in.flags.Bool("i", false, "pass standard input to the command")
	return in.connect(2, many, func() error {
		id, err := in.pickContainer(in.args[0])
		if err != nil {
			return err
		}
		cmd := api.Command{Args: in.args[1:], Stdout: in.stdout, Stderr: in.stderr}
		if *interactive {
			cmd.Stdin = in.stdin
		}
		in.catchInterrupt()
		exit, err := in.client.Exec(in.ctx, id, cmd)
		if err != nil {
			return err
		}
		if exit.Message != "" {
			in.warn("%s", describeExit(exit))
		}
		return exitStatus(exit.Code)
	})
}

// pickContainer takes a container's ID, or an application's name for its oldest running container.
func (in *invocation) pickContainer(name string) (string, error) {
	_, _, err := in.client.Application(in.ctx, name, api.Query{})
	if api.CodeOf(err) == api.NotFound {
		if c := in.findContainer(name); c != nil {
			return c.ID, nil
		}
		return "", in.noSuchApplication(name)
	} else if err != nil {
		return "", err
	}
	containers, _, err := in.client.Containers(in.ctx, name, api.Query{})
	if err != nil {
		return "", err
	}
	running := slices.DeleteFunc(containers, func(c api.Container) bool { return c.Phase != api.PhaseRunning })
	if len(running) == 0 {
		return "", fmt.Errorf("%s has no running container; see `muster status %[1]s`", name)
	} else if len(running) > 1 {
		in.warn("%s has %d running containers; this is %s", name, len(running), running[0].ID)
	}
	return running[0].ID, nil
}

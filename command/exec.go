package command

import (
	"fmt"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{
		name: "exec", arguments: "NAME -- COMMAND...", summary: "Run a command beside a container, and return its exit status", setup: execIn,
		examples: []string{"muster exec web -- ls -l", "muster exec -t db -- psql", "muster exec -task ship web -- ps"},
	},
)

func execIn(in *invocation) action {
	interactive := in.inputFlag()
	onTerminal, task := in.terminalFlag(), in.taskFlag()
	return in.connect(2, many, func() error {
		if *onTerminal && inputWaits() {
			return in.misused(dataForTerminal)
		}
		id, err := in.pickContainer(in.args[0], *task != "")
		if err != nil {
			return err
		}
		cmd := api.Command{Args: in.args[1:], Stdout: in.stdout, Stderr: in.stderr, Task: *task}
		if *interactive {
			cmd.Stdin = uninterrupted{in}
		}
		in.catchInterrupt()
		restore := func() {}
		if *onTerminal {
			restore = in.attachTerminal(&cmd)
		}
		exit, err := in.client.Exec(in.ctx, id, cmd)
		if restore(); err != nil {
			return err
		}
		if exit.Message != "" {
			in.warn("%s", describeExit(exit))
		}
		return exitStatus(exit.Code)
	})
}

// pickContainer takes a container's ID, or an application's name for its oldest running container. If none runs, orLatest settles for its newest.
func (in *invocation) pickContainer(name string, orLatest bool) (string, error) {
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
	running := filtered(containers, func(c api.Container) bool { return c.Phase == api.PhaseRunning })
	begun := filtered(containers, func(c api.Container) bool { return !c.Process.StartedAt.IsZero() || c.Process.Group != nil })
	switch {
	case len(running) == 0 && orLatest && len(begun) > 0:
		latest := begun[len(begun)-1]
		in.warn("%s has no running container; this is %s, which is %s", name, latest.ID, latest.Phase)
		return latest.ID, nil
	case len(running) == 0:
		return "", fmt.Errorf("%s has no running container; see `muster status %[1]s`", name)
	case len(running) > 1:
		in.warn("%s has %d running containers; this is %s, or %[1]s/%[4]d", name, len(running), running[0].ID, running[0].Index)
	}
	return running[0].ID, nil
}

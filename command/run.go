package command

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{name: "run", arguments: "-- COMMAND...", summary: "Run one container, stream its output and return its exit status", run: runOnce},
)

// abandonTimeout bounds the removal of a job that nobody waits for any more.
const abandonTimeout = 10 * time.Second

func runOnce(in *invocation) error {
	spec := api.Spec{Kind: api.Job, Name: "run-" + strings.ToLower(rand.Text()[:6]), Transient: true}
	declareSpecFlags(in, &spec)
	timeout := in.flags.Duration("timeout", 0, "give up if no node has taken it after this long")
	in.flagsFirst = true
	if err := in.connect(1, many); err != nil {
		return err
	}
	spec.Template.Command = in.args
	in.outliveTerminal()
	var exit *api.Exit
	_, err := in.client.Apply(in.ctx, spec)
	if err == nil {
		exit, err = in.attend(spec.Name, *timeout)
	} else if in.ctx.Err() == nil {
		return err
	}
	if err != nil {
		in.abandon(spec.Name)
		if errors.Is(err, syscall.EPIPE) {
			return exitStatus(128 + syscall.SIGPIPE) // as a local command would end
		}
		return err
	}
	if exit.Message != "" {
		in.warn("%s", describeExit(exit))
	}
	return exitStatus(exit.Code)
}

// outliveTerminal turns what would kill the command into errors, so that it can remove its job.
func (in *invocation) outliveTerminal() {
	signal.Ignore(syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // by nohup
		in.catchInterrupt()
	} else {
		in.catchInterrupt(syscall.SIGHUP)
	}
}

func (in *invocation) abandon(job string) {
	ctx, cancel := context.WithTimeout(context.Background(), abandonTimeout)
	defer cancel()
	if err := in.client.Delete(ctx, job, false); err != nil && api.CodeOf(err) != api.NotFound {
		in.warn("job %s may be running still: %v", job, err)
	}
}

func declareSpecFlags(in *invocation, spec *api.Spec) {
	template := &spec.Template
	in.flags.StringVar(&spec.Queue, "queue", "", "the `queue` to run in (default "+structs.DefaultQueue+")")
	in.flags.Func("cpu", fmt.Sprintf("the `cores` to reserve (default %s)", structs.DefaultCPU), func(text string) error {
		cpu, err := structs.ParseCPU(text)
		template.Resources.MilliCPU = int64(cpu)
		return err
	})
	in.flags.Func("memory", fmt.Sprintf("the `size` of memory (default %s)", structs.DefaultMemory), func(text string) error {
		memory, err := structs.ParseBytes(text)
		template.Resources.MemoryBytes = int64(memory)
		return err
	})
	template.Env = map[string]string{}
	in.flags.Func("env", "a `NAME=VALUE` to set; may be repeated", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if template.Env[name] = value; !ok {
			return errors.New("write it as NAME=VALUE")
		}
		return nil
	})
}

// attend streams a job's container and returns its exit. If one is lost or
// removed, the job runs another, and so does attend.
func (in *invocation) attend(job string, timeout time.Duration) (*api.Exit, error) {
	for seen := 0; ; seen++ {
		c, err := in.awaitContainer(job, seen, timeout)
		if err != nil {
			return nil, err
		}
		if err := in.copyLogs(in.ctx, c, true, in.stdout, in.stderr); err != nil && !api.IsTemporary(err) && api.CodeOf(err) != api.NotFound {
			return nil, err
		}
		err = in.followContainers(in.ctx, job, func(containers []api.Container) (bool, error) {
			if len(containers) <= seen {
				return true, fmt.Errorf("somebody has deleted job %s", job)
			}
			c = &containers[seen]
			return c.Ended() || c.Draining && c.Phase == api.PhaseUnknown, nil
		})
		switch {
		case err != nil:
			return nil, err
		case c.Drain == nil && c.Phase != api.PhaseLost:
			return c.Process.Exit, nil
		}
		in.warn("container %s did not finish: %s", c.ID, containerNote(c))
	}
}

// awaitContainer returns a job's container after the first skip, and says why while there is none.
func (in *invocation) awaitContainer(job string, skip int, timeout time.Duration) (found *api.Container, _ error) {
	ctx, cancel := in.within(timeout)
	defer cancel()
	var why string
	err := in.followApplication(ctx, job, func(app *api.Application) (bool, error) {
		var containers []api.Container
		err := in.persist(ctx, func() (err error) {
			containers, _, err = in.client.Containers(ctx, job, api.Query{})
			return err
		})
		switch {
		case len(containers) > skip:
			found = &containers[skip]
		case app.State == api.StateStopping || app.State == api.StateStopped:
			err = fmt.Errorf("somebody has stopped job %s", job)
		case app.Waiting != "" && app.Waiting != why:
			why = app.Waiting
			in.warn("%s", why)
		}
		return found != nil, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no node took it within -timeout %s", timeout)
	}
	return found, err
}

package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	submitGrace = 3 * time.Second
	// abandonTimeout bounds the removal of a job that nobody waits for any more.
	abandonTimeout = 10 * time.Second
)

// Run submits a job of one index, streams its output and returns its exit. If the container
// is lost or removed, the job runs another, and Run follows that. If no node takes one within
// timeout, and that is not 0, it fails with context.DeadlineExceeded. When it fails, it deletes the job.
func (f Follower) Run(ctx context.Context, job Spec, timeout time.Duration, stdout, stderr io.Writer) (*Exit, error) {
	return f.run(ctx, job, timeout, func(c *Container) error { return f.CopyLogs(ctx, c, true, stdout, stderr) })
}

// RunOnTerminal is Run for a transient job whose template has a Terminal. Once the program has started it calls
// attach for the input, output and sizes, and then, when the terminal has closed, the function that this returns.
func (f Follower) RunOnTerminal(ctx context.Context, job Spec, timeout time.Duration, attach func(*Command) (detach func())) (*Exit, error) {
	return f.run(ctx, job, timeout, func(c *Container) error {
		started, err := f.awaitStart(ctx, job.Name, c.ID)
		if !started {
			return err
		}
		var streams Command
		defer attach(&streams)()
		_, err = f.Client.sessionIn(c.ID, wire.TerminalSession).attend(ctx, streams)
		return err
	})
}

// RunWithInput is Run for a transient job whose template has Stdin. The input is not kept, so it fails if the job
// needs a second container, or if the input is cut off. A read of stdin that is under way may outlast it.
func (f Follower) RunWithInput(ctx context.Context, job Spec, timeout time.Duration, stdin io.Reader, stdout, stderr io.Writer) (*Exit, error) {
	var given bool
	return f.run(ctx, job, timeout, func(c *Container) (err error) {
		if given {
			return errors.New("that container had the input, which cannot be read again; run the command anew")
		} else if given, err = f.awaitStart(ctx, job.Name, c.ID); err != nil {
			return inputCutOff(ctx, err)
		} else if !given {
			return nil
		}
		return f.Client.sessionIn(c.ID, wire.StdinSession).feedDuring(ctx, stdin, func(ctx context.Context) error {
			return f.CopyLogs(ctx, c, true, stdout, stderr)
		})
	})
}

// awaitStart returns false if the container ends with no program started.
func (f Follower) awaitStart(ctx context.Context, job, container string) (started bool, _ error) {
	err := f.Containers(ctx, job, func(containers []Container) (bool, error) {
		i := slices.IndexFunc(containers, func(c Container) bool { return c.ID == container })
		started = i >= 0 && !containers[i].Process.StartedAt.IsZero()
		return i < 0 || started || containers[i].Ended(), nil
	})
	return started, err
}

// run has watch pass on the output of each of the job's containers.
func (f Follower) run(ctx context.Context, job Spec, timeout time.Duration, watch func(*Container) error) (exit *Exit, err error) {
	if err = f.submit(ctx, job); err == nil {
		exit, err = f.attend(ctx, job.Name, timeout, watch)
	} else if ctx.Err() == nil {
		return nil, err
	}
	if err != nil {
		f.abandon(job.Name)
	}
	return exit, err
}

// submit outlasts ctx a little, or else the job could arrive after the order to delete it.
func (f Follower) submit(ctx context.Context, job Spec) error {
	submitting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(submitGrace, cancel) })()
	_, err := f.Client.Apply(submitting, job)
	return err
}

func (f Follower) abandon(job string) {
	ctx, cancel := context.WithTimeout(context.Background(), abandonTimeout)
	defer cancel()
	if err := f.Client.Delete(ctx, job, false); err != nil && CodeOf(err) != NotFound {
		f.Note("job %s may be running still: %v", job, err)
	}
}

func (f Follower) attend(ctx context.Context, job string, timeout time.Duration, watch func(*Container) error) (*Exit, error) {
	for seen := 0; ; seen++ {
		c, err := f.awaitContainer(ctx, job, seen, timeout)
		if err != nil {
			return nil, err
		}
		if err := watch(c); err != nil && !IsTemporary(err) && CodeOf(err) != NotFound {
			return nil, err
		}
		err = f.Containers(ctx, job, func(containers []Container) (bool, error) {
			if len(containers) <= seen {
				return true, fmt.Errorf("somebody has deleted job %s", job)
			}
			c = &containers[seen]
			return c.Ended() || c.Draining && c.Phase == PhaseUnknown, nil
		})
		switch {
		case err != nil:
			return nil, err
		case c.Drain != nil:
			f.Note("container %s did not finish: %s", c.ID, c.Drain.Reason)
		case c.Phase == PhaseLost:
			f.Note("container %s did not finish: %s", c.ID, (*structs.Exit)(cmp.Or(c.Process.Exit, &Exit{Code: -1, Message: "it was lost"})))
		default:
			return c.Process.Exit, nil
		}
	}
}

// awaitContainer returns a job's container after the first skip, and says why while there is none.
func (f Follower) awaitContainer(ctx context.Context, job string, skip int, timeout time.Duration) (found *Container, _ error) {
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	var why string
	err := f.Application(ctx, job, func(app *Application) (bool, error) {
		var containers []Container
		err := f.Persist(ctx, func() (err error) {
			containers, _, err = f.Client.Containers(ctx, job, Query{})
			return err
		})
		switch {
		case len(containers) > skip:
			found = &containers[skip]
		case app.State == StateFailed:
			err = fmt.Errorf("job %s failed: %s", job, app.LastFailure)
		case app.State == StateStopping || app.State == StateStopped:
			err = fmt.Errorf("somebody has stopped job %s", job)
		case app.Waiting != "" && app.Waiting != why:
			why = app.Waiting
			f.Note("%s", why)
		}
		return found != nil, err
	})
	return found, err
}

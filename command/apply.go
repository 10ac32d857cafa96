package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs/workload"
)

var _ = declare(sectionWork,
	command{name: "apply", arguments: "FILE", summary: "Create or change the queues, fleets and jobs in a file, and wait for them", run: apply},
)

// progressEvery is the least time between two lines about one application.
const progressEvery = time.Second

func apply(in *invocation) error {
	detach := in.flags.Bool("detach", false, "return once the change is recorded")
	timeout := in.flags.Duration("timeout", 0, "stop waiting, and fail, after this long")
	if err := in.connect(1, 1); err != nil {
		return err
	}
	defined, err := in.readWorkload(in.args[0])
	if err != nil {
		return err
	}
	ctx, cancel := in.within(*timeout)
	defer cancel()
	return in.applySpecs(ctx, defined, !*detach)
}

// readWorkload reads a file, or standard input for "-".
func (in *invocation) readWorkload(path string) (defined api.Workload, err error) {
	var file *workload.File
	if path != "-" {
		file, err = workload.Read(path)
	} else if text, readErr := io.ReadAll(io.LimitReader(in.stdin, workload.MaxFileBytes+1)); readErr != nil {
		err = readErr
	} else {
		file, err = workload.Parse("stdin", text)
	}
	if err != nil {
		return defined, err
	}
	// The two models have one JSON form.
	encoded, err := json.Marshal(file)
	if err == nil {
		err = json.Unmarshal(encoded, &defined)
	}
	return defined, err
}

func (in *invocation) applySpecs(ctx context.Context, defined api.Workload, wait bool) error {
	applied, err := in.client.ApplyWorkload(ctx, defined)
	if err != nil {
		return err
	}
	queues, applied := applied[:len(defined.Queues)], applied[len(defined.Queues):]
	for _, q := range queues {
		in.say("queue %s: %s", q.Name, q.Action)
	}
	for _, a := range applied {
		in.say("%s %s: %s (revision %d)", a.Kind, a.Name, a.Action, a.Revision)
	}
	if !wait {
		return nil
	}
	var waiting sync.WaitGroup
	failures := make([]error, len(applied))
	for i, a := range applied {
		waiting.Go(func() { failures[i] = in.awaitApplication(ctx, a.Name) })
	}
	waiting.Wait()
	return errors.Join(failures...)
}

// awaitApplication shows progress until a fleet is ready, or a job has ended or is on its schedule.
func (in *invocation) awaitApplication(ctx context.Context, name string) error {
	lines := in.newTicker()
	defer lines.stop()
	latest := name
	err := in.followApplication(ctx, name, func(app *api.Application) (bool, error) {
		latest = fmt.Sprintf("%s %s: %s", app.Kind, app.Name, progress(app))
		if !app.NextRun.IsZero() {
			latest = fmt.Sprintf("job %s: next runs at %s", name, showTime(app.NextRun))
			return true, nil
		}
		switch app.State {
		case api.StateScheduled:
			return true, fmt.Errorf("job %s: no time on its schedule is still to come; change the schedule", name)
		case api.StateReady, api.StateSucceeded:
			return true, nil
		case api.StateFailed, api.StateFailing:
			return true, fmt.Errorf("%s; the last failure was %s; see `muster why %s` and `muster logs %[3]s`", latest, app.LastFailure, name)
		case api.StateStopping, api.StateStopped:
			return true, fmt.Errorf("%s; somebody has stopped it", latest)
		}
		if why := cmp.Or(app.Waiting, app.Unready); why != "" {
			latest += "; " + why
		}
		lines.show(latest)
		return false, nil
	})
	lines.stop()
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("-timeout is over at %s; it stays applied, so see `muster status %s`", latest, name)
	} else if err == nil {
		in.say("%s", latest)
	}
	return err
}

// ticker prints the latest of a stream of lines now and then, if it is new.
type ticker struct {
	show func(string)
	stop func()
}

func (in *invocation) newTicker() ticker {
	lines, ended := make(chan string), make(chan struct{})
	go func() {
		defer close(ended)
		var latest, shown string
		for due := time.After(progressEvery / 4); ; {
			select {
			case line, open := <-lines:
				if latest = line; !open {
					return
				}
			case <-due:
				if due = time.After(progressEvery); latest != shown {
					in.say("%s", latest)
					shown = latest
				}
			}
		}
	}()
	return ticker{show: func(line string) { lines <- line }, stop: sync.OnceFunc(func() {
		close(lines)
		<-ended
	})}
}

package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionWork,
	command{
		name: "apply", arguments: "FILE...", summary: "Create or change the queues, fleets and jobs in files or a directory, and wait for them", setup: apply,
		examples: []string{"muster apply web.hcl", "muster apply -var env=prod -var-file prod.vars.hcl shop/", "muster apply -detach - < web.hcl"},
	},
)

func apply(in *invocation) action {
	detach := in.flags.Bool("detach", false, "return once the change is recorded")
	timeout := in.flags.Duration("timeout", 0, "stop waiting, and fail, after this long")
	in.jsonFlag()
	vars := in.varFlags()
	return in.connect(1, many, func() error {
		defined, err := in.readWorkload(in.args, *vars)
		if err != nil {
			return err
		}
		ctx, cancel := in.within(*timeout)
		defer cancel()
		return in.applySpecs(ctx, defined, !*detach)
	})
}

func (in *invocation) applySpecs(ctx context.Context, defined api.Workload, wait bool) error {
	applied, err := in.client.ApplyWorkload(ctx, defined)
	if err == nil {
		err = announce(in, applied)
	}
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
	return in.awaitApplications(ctx, applied)
}

// maxAwaited bounds the applications that are followed at once, each over a connection of its own.
const maxAwaited = 256

func (in *invocation) awaitApplications(ctx context.Context, applied []api.Applied) error {
	return errors.Join(in.awaitEach(ctx, applied)...)
}

// awaitEach returns the outcome of each.
func (in *invocation) awaitEach(ctx context.Context, applied []api.Applied) []error {
	b := newBoard(in.stdout)
	defer b.stop()
	var waiting errgroup.Group
	waiting.SetLimit(maxAwaited)
	failures := make([]error, len(applied))
	for i, a := range applied {
		waiting.Go(func() error {
			failures[i] = in.awaitApplication(ctx, b, a)
			return nil
		})
	}
	_ = waiting.Wait() // each has its own place for a failure
	return failures
}

// awaitApplication shows progress until what was applied has happened, or cannot.
func (in *invocation) awaitApplication(ctx context.Context, b *board, applied api.Applied) error {
	name, began := applied.Name, time.Now()
	var latest *api.Application
	err := in.follower().Await(ctx, applied, func(app *api.Application) {
		latest = app
		b.set(name, describeProgress(app), began)
	})
	b.drop(func(key string) bool { return key == name })
	switch {
	case latest == nil:
		return err
	case err == nil && applied.OnDemand:
		b.say(fmt.Sprintf("job %s: runs when it is submitted, or with its pipeline", name))
		return nil
	case err == nil:
		b.say(describeProgress(latest))
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("-timeout is over at %s; it stays applied, so see `muster status %s`", describeProgress(latest), name)
	case errors.Is(err, api.ErrFailed):
		return explainFailure(latest, applied, err)
	case errors.Is(err, api.ErrPaused):
		return fmt.Errorf("%s; somebody has paused it", describeProgress(latest))
	}
	return fmt.Errorf("%s %s: %w", latest.Kind, name, err)
}

func explainFailure(app *api.Application, applied api.Applied, err error) error {
	standing, more := progress(app)+"; ", ""
	switch {
	case app.Revision != applied.Revision:
		standing = ""
	case app.Probation != nil && app.Probation.Verdict != "":
		more = "; " + app.Probation.Verdict
	case !app.RollbackAt.IsZero():
		more = "; " + describeRollout(app)
	case app.State == api.StateFailed && applied.Action == "unchanged":
		more = fmt.Sprintf("; that run ended at %s, and `muster restart %s` begins another", showTime(app.EndedAt), app.Name)
	}
	return fmt.Errorf("%s %s: %s%w%s; see `muster why %[2]s` and `muster logs %[2]s`", app.Kind, app.Name, standing, err, more)
}

// describeProgress says how an application stands, and what it waits for.
func describeProgress(app *api.Application) string {
	if !app.NextRun.IsZero() {
		return fmt.Sprintf("job %s: next runs at %s", app.Name, showTime(app.NextRun))
	}
	line := fmt.Sprintf("%s %s: %s", app.Kind, app.Name, progress(app))
	switch why := cmp.Or(app.Moving, app.Waiting, app.Unready, app.Starting); {
	case app.State == api.StateCanary || app.State == api.StatePaused:
		line += "; " + describeRollout(app)
	case why != "" && app.State != api.StateReady && app.State != api.StateSucceeded:
		line += "; " + why
	}
	return line
}

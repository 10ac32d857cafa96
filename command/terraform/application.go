package terraform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

func fleetKind() *kind {
	k := application{structs.Fleet, workload.KindOutline(structs.Fleet)}.asKind()
	k.about = "Containers that keep running. Its settings are those of a [workload file](workloads.md)."
	return k
}

func jobKind() *kind {
	k := application{structs.Job, workload.KindOutline(structs.Job)}.asKind()
	k.about = "Containers that run to completion. Its settings are those of a [workload file](workloads.md)."
	return k
}

// application is what fleets and jobs have in common.
type application struct {
	kind    structs.Kind
	outline []workload.Outline
}

func (a application) asKind() *kind {
	return &kind{
		name: string(a.kind), stamped: "labels", identify: identifyBy("name"),
		normalize: a.normalize, read: a.read, write: a.write, revive: a.revive, await: awaitReady, remove: removeApplication,
		fields: slices.Concat(
			fields{{name: "name", of: cty.String, required: true, fixed: true, about: "A DNS label"}},
			applicationFields(a.outline),
			waitingFields(),
			fields{
				versionsField("env_versions", "env"), importedSecretsField(), idField("The name"),
				{name: "revision", of: cty.Number, role: output, afterWrite: cty.UnknownVal(cty.Number), about: "The number of the current template"},
				{name: "stopped", of: cty.Bool, role: output, afterWrite: cty.False, about: "It is stopped or being deleted, and the next apply starts it again"},
			},
		),
	}
}

func (a application) spec(o object) (structs.Spec, error) {
	spec, err := workload.ReadSpec(a.kind, a.outline, settingsOnly(a.outline, o))
	return spec, pointAtReplicas(err)
}

func (a application) settings(spec structs.Spec) object {
	o := object(workload.Settings(a.outline, spec))
	return o.with(object{"name": cty.StringVal(spec.Name), countInTerraform: o[countInFiles]})
}

func (a application) normalize(o object) (object, error) {
	spec, err := a.spec(o)
	_, badTimeout := timeoutOf(o)
	return a.settings(spec), errors.Join(err, badTimeout)
}

func (a application) read(ctx context.Context, client *api.Client, state object) (*stored, error) {
	name := state.text("name")
	defined, _, err := client.Definition(ctx, name, api.Query{})
	if err != nil || defined.Spec.Kind != api.Kind(a.kind) {
		return nil, ignoreMissing(err)
	}
	app, _, err := client.Application(ctx, name, api.Query{})
	var deleting bool
	if err == nil {
		deleting, err = client.IsDeleting(ctx, name)
	}
	if err != nil {
		return nil, ignoreMissing(err)
	}
	spec, err := recode[structs.Spec](defined.Spec)
	spec.Schedule = spec.Schedule.Unambiguous() // servers of format 1 give it as it is stored
	return storedAt(defined.SpecIndex, a.settings(spec).with(object{
		"id": cty.StringVal(name), "revision": whole(app.Revision), "stopped": cty.BoolVal(deleting || isStopped(app)),
	})), err
}

func (a application) write(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	spec, invalid := a.spec(plan)
	sent, err := recode[api.Spec](spec)
	if err = cmp.Or(invalid, err); err != nil {
		return nil, err
	}
	applied, err := client.ApplyWorkload(ctx, api.Workload{Specs: []api.Spec{sent}, Expect: api.Expect{Specs: map[string]uint64{spec.Name: at[""]}}})
	if api.CodeOf(err) == api.Conflict {
		if app, _, unread := client.Application(ctx, spec.Name, api.Query{}); unread == nil {
			err = cmp.Or(checkRevision(string(app.Kind)+" "+app.Name, at[""], app.SpecIndex), err)
		}
	}
	if err != nil {
		return nil, err
	}
	return storedAt(applied[0].SpecIndex, object{"id": plan["name"], "revision": whole(applied[0].Revision)}), nil
}

// revive sees a deletion through, since none can be called off, and runs a job again that has failed.
func (a application) revive(ctx context.Context, client *api.Client, plan, prior object, at revision, again bool) (revision, error) {
	name := plan.text("name")
	if prior.flag("stopped") {
		if deleting, err := client.IsDeleting(ctx, name); deleting || api.CodeOf(err) == api.NotFound {
			return nil, ignoreMissing(removeApplication(ctx, client, plan))
		} else if err != nil {
			return nil, err
		}
	}
	if !again || a.kind != structs.Job {
		return at, nil
	}
	job, _, err := client.Application(ctx, name, api.Query{})
	if err != nil || job.State != api.StateFailed || job.SpecIndex != at[""] {
		return at, ignoreMissing(err) // the write refuses what has changed or gone
	}
	_, err = client.Restart(ctx, name)
	return at, err
}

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

package terraform

import (
	"cmp"
	"context"
	"errors"
	"slices"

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

package terraform

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/workload"
)

// Terraform reserves the name count.
const (
	countInFiles     = "count"
	countInTerraform = "replicas"
)

// settingFields turns the settings of a workload file into fields, so that none is declared twice.
func settingFields(outline []workload.Outline) (fs fields) {
	for _, o := range outline {
		f := field{name: o.Name, of: o.Type, inner: settingFields(o.Inner), repeated: o.Label != ""}
		if f.repeated {
			f.inner[0].required, f.inner[0].about = true, "The block's label in a workload file"
		}
		fs = append(fs, f)
	}
	return fs
}

// applicationFields is settingFields for the outermost block of a fleet or a job.
func applicationFields(outline []workload.Outline) fields {
	fs := settingFields(outline)
	for i := range fs {
		switch f := &fs[i]; f.name {
		case countInFiles:
			f.name, f.about = countInTerraform, "`count` in a workload file. A fleet without it keeps what it was scaled to"
		case "env":
			f.sensitive = true
		case "file":
			f.inner[slices.IndexFunc(f.inner, func(f field) bool { return f.name == "content" })].sensitive = true
		case string(structs.InitTask), string(structs.SidecarTask), string(structs.CleanupTask):
			f.inner[slices.IndexFunc(f.inner, func(f field) bool { return f.name == "env" })].sensitive = true
		case "check":
			f.inner[slices.IndexFunc(f.inner, func(f field) bool { return f.name == "headers" })].sensitive = true
		}
	}
	return fs
}

// settingsOnly drops the options and outputs, which may be unknown without keeping the settings from being checked.
func settingsOnly(outline []workload.Outline, o object) cty.Value {
	settings := object{"name": o["name"]}
	for _, setting := range outline {
		if settings[setting.Name] = o[setting.Name]; setting.Name == countInFiles {
			settings[countInFiles] = o[countInTerraform]
		}
	}
	return settings.value()
}

// pointAtReplicas moves the refusals of a count to the attribute that holds it.
func pointAtReplicas(err error) error {
	return errors.Join(structs.Each(problems(err), func(problem error) error {
		if placeOf(problem).Equals(cty.GetAttrPath(countInFiles)) {
			return refuse(countInTerraform, "%s", problem)
		}
		return problem
	})...)
}

// recode turns a record of package structs into its twin in package api, or back. The two have one JSON form.
func recode[To, From any](from From) (to To, _ error) {
	encoded, err := json.Marshal(from)
	if err = cmp.Or(err, json.Unmarshal(encoded, &to)); err != nil {
		return to, fmt.Errorf("convert %T: %w", from, err)
	}
	return to, nil
}

type queues struct{ outline []workload.Outline }

func queueKind() *kind {
	q := queues{workload.QueueOutline()}
	return &kind{
		name: "queue", about: "A share of the cluster. Its settings are those of a [queue](queues.md) in a workload file.",
		stamped: "labels", identify: identifyBy("name"), normalize: q.normalize, read: q.read, write: q.write, remove: removeQueue,
		fields: slices.Concat(
			fields{{name: "name", of: cty.String, required: true, fixed: true, about: "A path: `eng.ci` is below `eng`"}},
			settingFields(q.outline),
			fields{idField("The name")},
		),
	}
}

func (q queues) settings(spec structs.QueueSpec) object {
	name := cty.StringVal(spec.Name)
	return object(workload.Settings(q.outline, spec)).with(object{"name": name, "id": name})
}

func (q queues) normalize(o object) (object, error) {
	spec, err := workload.ReadQueue(q.outline, settingsOnly(q.outline, o))
	return q.settings(spec), err
}

// findQueue returns nil only if the token could have seen the queue.
func findQueue(ctx context.Context, client *api.Client, name string) (*api.Queue, error) {
	for _, c := range []*api.Client{client, client.Strict()} {
		all, _, err := c.Queues(ctx, api.Query{})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(all, func(q api.Queue) bool { return q.Name == name }); i >= 0 {
			return &all[i], nil
		}
	}
	return nil, nil
}

func (q queues) read(ctx context.Context, client *api.Client, state object) (*stored, error) {
	queue, err := findQueue(ctx, client, state.text("name"))
	if queue == nil {
		return nil, err
	}
	spec, err := recode[structs.QueueSpec](queue.QueueSpec)
	if spec.Name == structs.DefaultQueue {
		spec.Guarantee = structs.Share{} // it is what the others leave, and no setting
	}
	return storedAt(queue.SpecIndex, q.settings(spec)), err
}

func (q queues) write(ctx context.Context, client *api.Client, plan object, at revision) (*stored, error) {
	spec, invalid := workload.ReadQueue(q.outline, settingsOnly(q.outline, plan))
	sent, err := recode[api.QueueSpec](spec)
	if err = cmp.Or(invalid, err); err != nil {
		return nil, err
	}
	applied, err := client.ApplyWorkload(ctx, api.Workload{Queues: []api.QueueSpec{sent}, Expect: api.Expect{Queues: map[string]uint64{spec.Name: at[""]}}})
	if api.CodeOf(err) == api.Conflict {
		if queue, _ := findQueue(ctx, client, spec.Name); queue != nil {
			err = cmp.Or(checkRevision("queue "+spec.Name, at[""], queue.SpecIndex), err)
		}
	}
	if err != nil {
		return nil, err
	}
	return storedAt(applied[0].SpecIndex, q.settings(spec)), nil
}

// removeQueue gives the default queue, which always exists, its default settings.
func removeQueue(ctx context.Context, client *api.Client, state object) error {
	name := state.text("name")
	if name != structs.DefaultQueue {
		return client.DeleteQueue(ctx, name)
	}
	_, err := client.ApplyWorkload(ctx, api.Workload{Queues: []api.QueueSpec{{Name: name}}})
	return err
}

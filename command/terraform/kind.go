package terraform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/api"
)

// writeTimeout bounds a write, which Ctrl-C does not cut short: the state must say what came of it.
const writeTimeout = 2 * time.Minute

// stampPrefix begins the labels that hold a module's provider_meta.
const stampPrefix = "terraform-"

// kind is a type of resource.
type kind struct {
	name, about string
	fields      fields
	// stamped names the map that takes a module's provider_meta, if there is one.
	stamped string
	// normalize checks settings, and returns them as read would once they are written.
	// Of settings that are not wholly known, it checks what it can.
	normalize func(object) (object, error)
	// identify turns the ID of an import into enough of a state for read.
	identify func(id string) (object, error)
	// read returns nil only if the cluster says that the resource is not there.
	read func(_ context.Context, _ *api.Client, state object) (*stored, error)
	// write fails if the resource is not at the revision, which for a new one is nil.
	// If it has done part of its work, it returns what there is with the error.
	write func(_ context.Context, _ *api.Client, plan object, at revision) (*stored, error)
	// revive, if set, comes before the write of an update, and clears away what would keep that from taking
	// effect. again says that the settings are those of the last apply, which failed. It returns the revision to write at.
	revive func(_ context.Context, _ *api.Client, plan, prior object, at revision, again bool) (revision, error)
	// await, if set, waits until what was written is ready.
	await  func(_ context.Context, _ *api.Client, state object, written revision) error
	remove func(_ context.Context, _ *api.Client, state object) error
}

// stored is a resource as the cluster has it.
type stored struct {
	// values has the settings, normalized, and the outputs.
	values   object
	revision revision
}

// revision has the index of each record that makes up a resource. Most have one, named "".
type revision map[string]uint64

func storedAt(index uint64, values object) *stored {
	return &stored{values: values, revision: revision{"": index}}
}

func idField(about string) field {
	return field{name: "id", of: cty.String, role: output, about: about + ", by which it is imported"}
}

func identifyBy(name string) func(string) (object, error) {
	return func(id string) (object, error) { return object{name: cty.StringVal(id)}, nil }
}

func ignoreMissing(err error) error {
	if api.CodeOf(err) == api.NotFound {
		return nil
	}
	return err
}

// checkRevision refuses a write that was planned for another index than the one that a record is at.
func checkRevision(what string, planned, index uint64) error {
	switch planned {
	case index:
		return nil
	case 0:
		return fmt.Errorf("%s exists already; import it, or pick another name", what)
	}
	return changedSincePlan(what)
}

func changedSincePlan(what string) error {
	return fmt.Errorf("somebody has changed or deleted %s since the plan was made; plan again", what)
}

func (k *kind) validate(config object) error {
	_, err := k.normalize(config)
	for name := range config.pairs(k.stamped) {
		if isStamp(name) {
			err = errors.Join(err, refuse(k.stamped, "%q is kept for the module's provider_meta; set it there, or pick another name", name))
		}
	}
	return err
}

// refresh returns the state of a resource as the cluster has it now, or nil if that has none.
func (k *kind) refresh(ctx context.Context, client *api.Client, state object) (object, revision, error) {
	found, err := k.read(ctx, client, state)
	if found == nil || err != nil {
		return nil, nil, err
	}
	return k.stateOf(found, state), found.revision, nil
}

// stateOf keeps the options and memos of an earlier state or a plan, and its spelling.
func (k *kind) stateOf(found *stored, earlier object) object {
	values := found.values.with(nil)
	if k.stamped != "" {
		labels := values.pairs(k.stamped)
		maps.DeleteFunc(labels, func(name, _ string) bool { return isStamp(name) })
		if values[k.stamped] = pairs(labels); len(labels) == 0 {
			delete(values, k.stamped)
		}
	}
	state := k.fields.complete(values.with(k.fields.having(option).complete(earlier)).with(k.fields.having(memo).complete(earlier)))
	state = k.respell(state, k.fields.complete(earlier))
	return k.fields.withVersions(state, state) // for the names that have come or gone
}

func isStamp(label string) bool {
	return label == stampPrefix+"module" || label == stampPrefix+"version"
}

func (k *kind) stamp(plan, meta object) object {
	if k.stamped == "" {
		return plan
	}
	labels := plan.pairs(k.stamped)
	for name := range meta {
		if text := meta.text(name); text != "" {
			labels[stampPrefix+name] = text
		}
	}
	return plan.with(object{k.stamped: pairs(labels)})
}

// apply writes a plan and waits for it. Even with an error, it returns the new state if there is one.
func (k *kind) apply(ctx context.Context, client *api.Client, plan, meta object, planned revision) (object, revision, error) {
	writing, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	written, err := k.write(writing, client, k.stamp(plan, meta), planned)
	if api.IsTemporary(err) {
		// Only the answer may have been lost.
		found, _ := k.read(writing, client, plan)
		if found != nil && !maps.Equal(found.revision, planned) && k.meanAlike(k.stateOf(found, plan), plan) {
			written, err = found, nil
		}
	}
	if err != nil {
		if written == nil {
			return nil, nil, err
		}
		return k.stateOf(written, plan), written.revision, err
	}
	state := plan.with(nil)
	for _, f := range k.fields.having(output) {
		if !plan[f.name].IsKnown() {
			state[f.name] = written.values[f.name]
		}
	}
	if k.await != nil {
		err = k.await(ctx, client, state, written.revision)
	}
	return state, written.revision, err
}

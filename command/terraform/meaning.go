package terraform

import (
	"slices"

	"github.com/zclconf/go-cty/cty"
)

// Terraform compares text, and the cluster keeps meaning: it fills in defaults, and gives
// "60s" back as "1m0s". So a state is spelled as the user spelled it, wherever that means the same.

// meaning returns the normal form of an object's settings, or NilVal if it has none.
func (k *kind) meaning(o object) cty.Value {
	settings := k.fields.having(setting)
	o = k.fields.complete(settings.complete(o))
	normal, err := k.normalize(o)
	if err != nil || !o.known() {
		return cty.NilVal
	}
	return settings.complete(normal).value()
}

func (k *kind) means(o object, meaning cty.Value) bool {
	own := k.meaning(o)
	return !own.IsNull() && !meaning.IsNull() && own.RawEquals(meaning)
}

func (k *kind) meanAlike(a, b object) bool { return k.means(a, k.meaning(b)) }

// respell gives a state each value of an earlier one that leaves its meaning as it is.
// What still differs is drift, and a default that nobody wrote stays null.
func (k *kind) respell(state, earlier object) object {
	meaning := k.meaning(state)
	if unchanged := state.with(k.fields.having(setting).complete(earlier)); k.means(unchanged, meaning) {
		return unchanged
	}
	walk(k.fields, state, nil, func(f field, place cty.Path, value cty.Value) (descend bool) {
		spelled := valueAt(earlier, place, f)
		if f.required || spelled.RawEquals(value) {
			return false
		}
		if trial := replace(state, place, spelled); k.means(trial, meaning) {
			state = trial
			return false
		}
		return true
	})
	return state
}

// plan returns what a resource will be. Its prior state is nil if it is new. If the last apply failed, it is written again.
func (k *kind) plan(config, prior object, failed bool) object {
	plan := config.with(nil)
	if prior != nil {
		plan = k.keepSpelling(plan, prior)
	}
	plan = k.fields.withVersions(k.fields.keepImported(plan, prior), prior)
	writes := failed || k.writes(plan, prior)
	for _, f := range k.fields.having(output) {
		switch {
		case writes && !f.afterWrite.IsNull():
			plan[f.name] = f.afterWrite
		case prior == nil:
			plan[f.name] = cty.UnknownVal(f.of)
		default:
			plan[f.name] = prior[f.name]
		}
	}
	return plan
}

// keepSpelling plans no change for an attribute that is only written another way. It judges each against
// the prior state alone, since Terraform plans again when more is known, and must get the same answer.
func (k *kind) keepSpelling(plan, prior object) object {
	meaning := k.meaning(prior)
	walk(k.fields, plan, nil, func(f field, place cty.Path, value cty.Value) (descend bool) {
		before := valueAt(prior, place, f)
		if f.inner == nil && !value.IsNull() && !before.IsNull() && !before.RawEquals(value) && k.means(replace(prior, place, value), meaning) {
			plan = replace(plan, place, before)
		}
		return true
	})
	return plan
}

// writes reports whether the cluster must be told of a plan.
func (k *kind) writes(plan, prior object) bool {
	return prior == nil || !k.meanAlike(plan, prior) || slices.ContainsFunc(k.fields, func(f field) bool {
		return isGiven(f.afterWrite) && !f.afterWrite.RawEquals(prior[f.name])
	})
}

// replacing names the fixed fields that a plan changes.
func (k *kind) replacing(plan, prior object) (names []string) {
	for _, f := range k.fields {
		changed := f.fixed && !plan[f.name].RawEquals(prior[f.name])
		if changed && (f.role == option || !k.meanAlike(prior.with(object{f.name: plan[f.name]}), prior)) {
			names = append(names, f.name)
		}
	}
	return names
}

// walk visits each setting of an object and, where visit says so, those in its blocks.
func walk(fs fields, o object, path cty.Path, visit func(field, cty.Path, cty.Value) (descend bool)) {
	for _, f := range fs.having(setting) {
		switch place := path.GetAttr(f.name); {
		case o == nil || !visit(f, place, o[f.name]):
		case f.repeated:
			for i, block := range o.blocks(f.name) {
				walk(f.inner, block, place.IndexInt(i), visit)
			}
		case f.inner != nil:
			walk(f.inner, objectOf(o[f.name]), place, visit)
		}
	}
}

// valueAt returns null if there is no such place.
func valueAt(o object, place cty.Path, f field) cty.Value {
	value, err := place.Apply(o.value())
	if err != nil {
		return cty.NullVal(f.valueType())
	}
	return value
}

func replace(o object, place cty.Path, value cty.Value) object {
	return objectOf(must(cty.Transform(o.value(), func(here cty.Path, old cty.Value) (cty.Value, error) {
		if here.Equals(place) {
			return value, nil
		}
		return old, nil
	})))
}

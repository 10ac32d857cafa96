package terraform

import (
	"errors"
	"slices"

	"github.com/zclconf/go-cty/cty"

	"github.com/muster-cluster/muster/structs"
)

// importedSecrets names the memo of the secrets that a configuration may leave out, and so keep. A generated
// one has none of them, which is no wish to have them removed. Terraform saves nothing of a plan without
// changes, so only a change of an attribute can record that a secret has since been given.
const importedSecrets = "imported_secrets"

func importedSecretsField() field {
	return field{name: importedSecrets, of: textSet, role: memo, about: "The secrets that came with an import, and are kept until the configuration gives them"}
}

// markImported notes all the secrets of a state as imported.
func (fs fields) markImported(state object) object {
	_, all := fs.adopt(fs.withoutSecrets(state), state, func(string) bool { return true })
	return state.with(object{importedSecrets: setOrNull(all)})
}

func (fs fields) withoutSecrets(o object) object {
	bare := o.with(nil)
	for _, f := range fs {
		if f.adoptable() {
			bare[f.name] = cty.NullVal(f.of)
		} else if f.repeated {
			bare[f.name] = records(f.inner, o.blocks(f.name), f.inner.withoutSecrets)
		}
	}
	return bare
}

// keepImported fills in the imported secrets that a plan leaves out, and notes which they are.
func (fs fields) keepImported(plan, prior object) object {
	imported := prior.texts(importedSecrets)
	if len(imported) == 0 {
		return plan
	}
	filled, kept := fs.adopt(plan, prior, func(name string) bool { return slices.Contains(imported, name) })
	if filled[importedSecrets] = setOrNull(kept); !fs.having(setting).complete(plan).known() {
		filled[importedSecrets] = cty.UnknownVal(textSet)
	}
	return filled
}

func setOrNull(items []string) cty.Value {
	if len(items) == 0 {
		return cty.NullVal(textSet)
	}
	return setOf(items)
}

// adopt takes from a prior state the secrets that a configuration leaves out, if it may. It names them as in "env" and "file.motd.content".
func (fs fields) adopt(config, prior object, may func(name string) bool) (_ object, adopted []string) {
	filled := config.with(nil)
	for _, f := range fs {
		// A file that names a key has its content from there.
		if f.adoptable() && config[f.name].IsNull() && !prior[f.name].IsNull() && config["kv"].IsNull() && may(f.name) {
			filled[f.name], adopted = prior[f.name], append(adopted, f.name)
		}
		if !f.repeated || len(config.items(f.name)) == 0 {
			continue
		}
		label, earlier := f.inner[0].name, prior.blocks(f.name)
		filled[f.name] = cty.ListVal(structs.Each(config.items(f.name), func(block cty.Value) cty.Value {
			at := slices.IndexFunc(earlier, func(o object) bool { return o.text(label) == objectOf(block).text(label) })
			if at < 0 || !isGiven(block) {
				return block
			}
			inFull := func(name string) string { return f.name + "." + earlier[at].text(label) + "." + name }
			inner, some := f.inner.adopt(objectOf(block), earlier[at], func(name string) bool { return may(inFull(name)) })
			adopted = append(adopted, structs.Each(some, inFull)...)
			return inner.value()
		}))
	}
	return filled, adopted
}

// checkSecrets refuses a plan that lacks a required secret. The schema cannot, as an import may leave it out.
func (fs fields) checkSecrets(plan object) (err error) {
	for _, f := range fs {
		if f.required && f.adoptable() && plan[f.name].IsNull() {
			err = errors.Join(err, refuse(f.name, "%s is required; only a resource that was imported may leave it out", f.name))
		}
	}
	return err
}

// Terraform shows a sensitive map only as a whole. So each has a map of counters beside it, by which a plan
// names the entries that change. A digest would do that too, but would let a short secret be guessed.

// versionsField declares the counters of a sensitive map.
func versionsField(name, of string) field {
	return field{name: name, of: cty.Map(cty.Number), role: memo, counts: of, about: "For each name in `" + of + "`, a number that rises when an apply changes it"}
}

// withVersions counts the changes that a plan makes.
func (fs fields) withVersions(plan, prior object) object {
	plan = plan.with(nil)
	for _, f := range fs {
		if f.counts != "" {
			plan[f.name] = nextVersions(plan[f.counts], objectOf(prior[f.counts]), objectOf(prior[f.name]))
		}
	}
	return plan
}

func nextVersions(secrets cty.Value, before, versions object) cty.Value {
	if !secrets.IsKnown() {
		return cty.UnknownVal(cty.Map(cty.Number))
	}
	next := object{}
	for name, value := range objectOf(secrets) {
		switch version := versions[name]; {
		case !isGiven(version):
			next[name] = whole(1)
		case !value.IsKnown():
			next[name] = cty.UnknownVal(cty.Number)
		case before[name].IsNull() || !value.RawEquals(before[name]):
			next[name] = version.Add(whole(1))
		default:
			next[name] = version
		}
	}
	if len(next) == 0 {
		return cty.NullVal(cty.Map(cty.Number))
	}
	return cty.MapVal(next)
}

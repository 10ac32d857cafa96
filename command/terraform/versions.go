package terraform

import "github.com/zclconf/go-cty/cty"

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

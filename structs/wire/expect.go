package wire

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// Expect makes applying a check-and-set, which fails with the code Conflict. It gives, by name,
// the SpecIndex that queues and applications must have. Zero means that one must not exist.
type Expect struct {
	Queues map[string]uint64 `codec:"queues,omitempty" json:",omitempty"`
	Specs  map[string]uint64 `codec:"specs,omitempty" json:",omitempty"`
}

// CheckExpected refuses a queue or application whose SpecIndex is not the one given for it, if any is.
func CheckExpected(expected map[string]uint64, kind structs.Kind, name string, index uint64) error {
	switch want, given := expected[name]; {
	case !given || want == index:
		return nil
	case want == 0:
		return structs.Errorf(structs.Conflict, "%s %q exists already, at spec index %d; expect that to change it, or pick another name", kind, name, index)
	case index == 0:
		return structs.Errorf(structs.Conflict, "%s %q has been deleted since spec index %d; expect 0 to create it again", kind, name, want)
	default:
		return structs.Errorf(structs.Conflict, "%s %q is at spec index %d, not %d, so somebody has changed it; read it again", kind, name, index, want)
	}
}

func (s *Submission) validateExpect() error {
	return cmp.Or(
		checkSubmitted(s.Expect.Queues, s.Queues, func(q structs.QueueSpec) string { return q.Name }),
		checkSubmitted(s.Expect.Specs, s.Specs, func(spec structs.Spec) string { return spec.Name }),
	)
}

func checkSubmitted[T any](expected map[string]uint64, submitted []T, nameOf func(T) string) error {
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		if !slices.ContainsFunc(submitted, func(item T) bool { return nameOf(item) == name }) {
			return structs.Errorf(structs.Invalid, "an index is expected of %q, which is not submitted; add its definition, or expect nothing of it", name)
		}
	}
	return nil
}

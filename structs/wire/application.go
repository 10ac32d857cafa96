package wire

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Submission creates or changes queues and applications, all or none.
type Submission struct {
	Queues []structs.QueueSpec `codec:"queues,omitempty"`
	Specs  []structs.Spec      `codec:"specs"`
	Expect Expect              `codec:"expect" json:",omitzero"`
	// User comes to own the applications that are new. The leader sets it.
	User string `codec:"user,omitempty" json:"-"`
}

// Normalize fills in the defaults and checks the result.
func (s *Submission) Normalize() error {
	if n := len(s.Specs); n+len(s.Queues) == 0 || n > structs.MaxSpecsPerRequest {
		return structs.Errorf(structs.Invalid, "there are %d fleets and jobs; apply 1 to %d at once", n, structs.MaxSpecsPerRequest)
	}
	if len(s.Queues) > structs.MaxQueues {
		return structs.Errorf(structs.Invalid, "there are %d queues; the limit is %d", len(s.Queues), structs.MaxQueues)
	}
	for i := range s.Queues {
		queue := &s.Queues[i]
		if err := queue.Normalize(); err != nil {
			return fmt.Errorf("queue %q: %w", queue.Name, err)
		}
		if slices.ContainsFunc(s.Queues[:i], func(other structs.QueueSpec) bool { return other.Name == queue.Name }) {
			return structs.Errorf(structs.Invalid, "queue %q is defined twice", queue.Name)
		}
	}
	for i := range s.Specs {
		spec := &s.Specs[i]
		if err := spec.Normalize(); err != nil {
			return fmt.Errorf("%s %q: %w", spec.Kind, spec.Name, err)
		}
		if slices.ContainsFunc(s.Specs[:i], func(other structs.Spec) bool { return other.Name == spec.Name }) {
			return structs.Errorf(structs.Invalid, "%q is defined twice; fleets and jobs share one set of names", spec.Name)
		}
	}
	return s.validateExpect()
}

// Applied says what Apply did to one queue or application.
type Applied struct {
	// Kind is "queue" for a queue, which has no revision.
	Kind structs.Kind `codec:"kind"`
	Name string       `codec:"name"`
	// Action is "created", "updated" or "unchanged".
	Action    string `codec:"action"`
	Revision  int    `codec:"revision"`
	SpecIndex uint64 `codec:"spec_index"`
	// OnDemand is set for a job that applying does not run, since it is submitted or is in a pipeline that is.
	OnDemand bool `codec:"on_demand,omitempty" json:",omitempty" since:"2"`
	// At is when it was recorded, by the leader's clock.
	At structs.Time `codec:"at,omitempty" json:",omitempty" since:"2"`
}

// Scaling sets the size of a fleet.
type Scaling struct {
	Name  string `codec:"name"`
	Count int    `codec:"count"`
	// Sizes, if set, stands in place of Count.
	Sizes *Sizes `codec:"sizes,omitempty" since:"2"`
}

// Normalize checks the request.
func (s *Scaling) Normalize() error {
	if s.Sizes != nil && (s.Count != 0 || *s.Sizes == Sizes{}) {
		return structs.Errorf(structs.Invalid, "give either a count, or some of Ready, Min and Max")
	}
	return structs.ValidateCount(s.Count)
}

// Sizes changes a fleet's buffer, or the bounds of its autoscale. What is left out stays.
type Sizes struct {
	Ready structs.Amount `codec:"ready,omitempty" json:",omitempty"`
	Min   *int           `codec:"min,omitempty" json:",omitempty"`
	// A Max of 0 lifts a buffer's.
	Max *int `codec:"max,omitempty" json:",omitempty"`
}

func (s Sizes) String() string {
	var parts []string
	if s.Ready != "" {
		parts = append(parts, fmt.Sprintf("ready = %.16s", s.Ready))
	}
	if s.Min != nil {
		parts = append(parts, fmt.Sprint("min = ", *s.Min))
	}
	if s.Max != nil {
		parts = append(parts, fmt.Sprint("max = ", *s.Max))
	}
	return strings.Join(parts, ", ")
}

// Autoscaling is what the leader has made of a fleet's load, or has heard from its webhook.
type Autoscaling struct {
	Name       string `codec:"name"`
	Generation int    `codec:"generation"`
	// Count is the new one, if there is a Reason.
	Count  int    `codec:"count"`
	Reason string `codec:"reason,omitempty"`
	// Held becomes the fleet's ScalingHeld.
	Held string `codec:"held,omitempty"`
}

// Stopping ends an application's containers.
type Stopping struct {
	Name string `codec:"name"`
	// Force ends held containers too, and gives up on those whose node is silent.
	Force bool `codec:"force,omitempty"`
	// Delete forgets the application once its containers have ended.
	Delete bool `codec:"delete,omitempty"`
	// ByOperator lets Force end adopted containers that belong to no application. The leader sets it.
	ByOperator bool `codec:"by_operator,omitempty" json:"-"`
}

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

// Steer is an order of a person about an application's revisions.
type Steer string

// The orders.
const (
	// SteerRestart replaces a fleet's containers, or runs a job again.
	SteerRestart Steer = "restart"
	// SteerRetry runs again what has failed in a job's pipeline.
	SteerRetry    Steer = "retry"
	SteerRollback Steer = "rollback"
	SteerPromote  Steer = "promote"
	SteerPause    Steer = "pause"
	SteerResume   Steer = "resume"
)

// Steering gives an application one such order.
type Steering struct {
	Name  string `codec:"name"`
	Steer Steer  `codec:"steer"`
	// Revision is where a rollback goes. Zero is the last one that worked.
	Revision int `codec:"revision,omitempty"`
	// Expect, unless 0, must be the current revision.
	Expect int `codec:"expect,omitempty" since:"2"`
}

// Steered says what came of an order about a rollout.
type Steered struct {
	Kind structs.Kind `codec:"kind"`
	// Revision is now the current one.
	Revision int    `codec:"revision"`
	Message  string `codec:"message"`
	// Others counts the jobs of its pipeline that run again with it.
	Others int `codec:"others,omitempty" json:",omitempty" since:"2"`
}

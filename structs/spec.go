package structs

import (
	"cmp"
	"fmt"
	"slices"
)

// Kind picks an application's built-in master.
type Kind string

// The kinds of application.
const (
	// Fleet keeps a number of containers running.
	Fleet Kind = "fleet"
	// Job runs each of its indexes to completion.
	Job Kind = "job"
)

// Limits of a submission.
const (
	MaxCount           = 1_000_000
	MaxSpecsPerRequest = 256
	MaxPriority        = 1_000_000
)

// Spec is an application as its owner describes it.
type Spec struct {
	Kind  Kind   `codec:"kind"`
	Name  string `codec:"name"`
	Queue string `codec:"queue"`
	// Count left nil means 1 at first, and for a fleet whatever it is scaled to.
	Count *int `codec:"count"`
	// LostAfter is how long a container on a silent node goes unreplaced.
	LostAfter Duration `codec:"lost_after"`
	// Transient marks a job that is forgotten some time after it ends.
	Transient bool `codec:"transient,omitempty"`
	// Priority orders the applications of one queue, the highest first.
	Priority int `codec:"priority,omitempty"`
	// Labels are the owner's notes. Changing them restarts nothing.
	Labels map[string]string `codec:"labels,omitempty" json:",omitempty"`
	Buffer *Buffer           `codec:"buffer,omitempty" json:",omitempty"`
	Update Update            `codec:"update" json:",omitzero"`
	Placing
	Batch
	Template Template `codec:"template"`
}

// Definition is an application's Spec as it stands, with its defaults filled in.
type Definition struct {
	Spec      Spec
	User      string
	SpecIndex uint64
}

// Normalize fills in the defaults and checks the result. A refusal is a *FieldError.
func (s *Spec) Normalize() error {
	s.Queue = cmp.Or(s.Queue, DefaultQueue)
	s.LostAfter = cmp.Or(s.LostAfter, DefaultLostAfter)
	if s.Kind == Job {
		s.Count = cmp.Or(s.Count, new(1))
	}
	s.Template.fillDefaults(s.Kind)
	switch {
	case s.Kind != Fleet && s.Kind != Job:
		return field{"kind"}.refuse(`%q is neither "fleet" nor "job"`, s.Kind)
	case !dnsLabel.MatchString(s.Name):
		return field{"name"}.refuse("%q is not a DNS label; %s", s.Name, labelRule)
	case s.Name == ServerService:
		return field{"name"}.refuse("%q is the servers' name in the catalog; pick another", s.Name)
	case s.Kind == Job && *s.Count < 1:
		return field{"count"}.refuse("a job runs at least once, not %d times", *s.Count)
	case s.Kind == Fleet && s.Transient:
		return field{"transient"}.refuse("a fleet never ends, so it cannot be transient")
	case s.Transient && s.Schedule.Cron != "":
		return field{"transient"}.refuse("a scheduled job never ends, so it cannot be transient")
	case s.EveryNode && s.Kind != Fleet:
		return field{"every_node"}.refuse("only a fleet takes every_node; remove it, or make this a fleet")
	case s.EveryNode && s.Count != nil:
		return field{"count"}.refuse("with every_node the nodes decide the count; remove one of the two")
	}
	if s.Count != nil {
		if err := validateCount(*s.Count); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.Template.validate(s.Kind),
		validateDuration(field{"lost_after"}, s.LostAfter, Second),
		validateWhole(field{"priority"}, s.Priority, -MaxPriority, MaxPriority),
		s.validatePlacing(),
		s.normalizeBatch(s.Kind),
		s.Update.normalize(s.Kind, s.EveryNode),
		s.normalizeBuffer(),
		validateLabels(s.Labels),
	)
}

func validateCount(count int) error { return validateWhole(field{"count"}, count, 0, MaxCount) }

func validateWhole(at field, n, least, most int) error {
	if n < least || n > most {
		return at.refuse("%d is outside %d to %d", n, least, most)
	}
	return nil
}

// Submission creates or changes queues and applications, all or none.
type Submission struct {
	Queues []QueueSpec `codec:"queues,omitempty"`
	Specs  []Spec      `codec:"specs"`
	Expect Expect      `codec:"expect" json:",omitzero"`
	// User comes to own the applications that are new. The leader sets it.
	User string `codec:"user,omitempty" json:"-"`
}

// Normalize fills in the defaults and checks the result.
func (s *Submission) Normalize() error {
	if n := len(s.Specs); n+len(s.Queues) == 0 || n > MaxSpecsPerRequest {
		return Errorf(Invalid, "there are %d fleets and jobs; apply 1 to %d at once", n, MaxSpecsPerRequest)
	}
	if len(s.Queues) > MaxQueues {
		return Errorf(Invalid, "there are %d queues; the limit is %d", len(s.Queues), MaxQueues)
	}
	for i := range s.Queues {
		queue := &s.Queues[i]
		if err := queue.Normalize(); err != nil {
			return fmt.Errorf("queue %q: %w", queue.Name, err)
		}
		if slices.ContainsFunc(s.Queues[:i], func(other QueueSpec) bool { return other.Name == queue.Name }) {
			return Errorf(Invalid, "queue %q is defined twice", queue.Name)
		}
	}
	for i := range s.Specs {
		spec := &s.Specs[i]
		if err := spec.Normalize(); err != nil {
			return fmt.Errorf("%s %q: %w", spec.Kind, spec.Name, err)
		}
		if slices.ContainsFunc(s.Specs[:i], func(other Spec) bool { return other.Name == spec.Name }) {
			return Errorf(Invalid, "%q is defined twice; fleets and jobs share one set of names", spec.Name)
		}
	}
	return s.validateExpect()
}

// QueueKind stands for a queue in an Applied.
const QueueKind Kind = "queue"

// Applied says what a submission did to one queue or application.
type Applied struct {
	Kind Kind   `codec:"kind"`
	Name string `codec:"name"`
	// Action is "created", "updated" or "unchanged".
	Action    string `codec:"action"`
	Revision  int    `codec:"revision"`
	SpecIndex uint64 `codec:"spec_index"`
	At        Time   `codec:"at,omitempty" json:",omitempty" since:"2"`
}

// Scaling sets the size of a fleet.
type Scaling struct {
	Name  string `codec:"name"`
	Count int    `codec:"count"`
}

// Normalize checks the request.
func (s *Scaling) Normalize() error { return validateCount(s.Count) }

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

package structs

import (
	"cmp"
)

// Kind says what an application does with its containers.
//
// It picks the built-in master.
type Kind string

// The kinds of application.
const (
	// Fleet keeps Count containers running.
	Fleet Kind = "fleet"
	// Job runs Count containers to completion, each with its own MUSTER_INDEX.
	Job Kind = "job"
)

// Limits of a submission.
const (
	MaxCount           = 1_000_000
	MaxSpecsPerRequest = 1024
	MaxPriority        = 1_000_000
)

// Spec describes an application. A field that is left zero takes its default.
type Spec struct {
	Kind  Kind   `codec:"kind" setting:"-"`
	Name  string `codec:"name" setting:"-"`
	Queue string `codec:"queue"`
	// Count left nil means 1 at first, and for a fleet whatever it is scaled to.
	Count    *int     `codec:"count"`
	Template Template `codec:"template" setting:",inline"`
	Options
	// Transient has a job forgotten an hour after it ends, or sooner if 256 more have ended.
	Transient bool `codec:"transient,omitempty" setting:"-"`
	// Priority orders one user's applications in a queue, the highest first. The queue's MaxPriority may let it count against others'.
	Priority int `codec:"priority,omitempty" setting:",zero"`
	// Labels are the owner's notes. Changing them restarts nothing.
	Labels map[string]string `codec:"labels,omitempty" json:",omitempty"`
	// Buffer and Update are for fleets only.
	Buffer *Buffer `codec:"buffer,omitempty" json:",omitempty" setting:",fleet"`
	Update Update  `codec:"update" json:",omitzero" setting:",fleet"`
	Placing
	Batch `setting:",job"`
}

// Options holds settings that an Application keeps as they were submitted. Changing them restarts nothing.
type Options struct {
	// LostAfter is how long a container on a silent node goes unreplaced.
	LostAfter Duration `codec:"lost_after"`
	// After names the fleets that must be ready, and the jobs that must have succeeded, before a new revision or a run begins.
	After []string `codec:"after,omitempty" json:",omitempty" since:"2"`
	// Autoscale is for fleets only.
	Autoscale *Autoscale `codec:"autoscale,omitempty" json:",omitempty" setting:",fleet" since:"2"`
	// ExportTo names the peers that see a fleet's service, and ClaimsFrom those whose claims may spill to it. "*" is all.
	ExportTo   []string `codec:"export_to,omitempty" json:",omitempty" since:"2" setting:",fleet"`
	ClaimsFrom []string `codec:"claims_from,omitempty" json:",omitempty" since:"2" setting:",fleet"`
}

// Normalize fills in the defaults and checks the result. A refusal is a *FieldError.
func (s *Spec) Normalize() error {
	s.Queue = cmp.Or(s.Queue, DefaultQueue)
	s.LostAfter = cmp.Or(s.LostAfter, DefaultLostAfter)
	if s.Kind == Job {
		s.Count = cmp.Or(s.Count, new(1))
	}
	s.Template.FillDefaults(s.Kind)
	switch {
	case s.Kind != Fleet && s.Kind != Job:
		return FieldPath{"kind"}.Refuse(`%q is neither "fleet" nor "job"`, s.Kind)
	case !dnsLabel.MatchString(s.Name):
		return FieldPath{"name"}.Refuse("%q is not a DNS label; %s", s.Name, labelRule)
	case s.Name == ServerService:
		return FieldPath{"name"}.Refuse("%q is the servers' name in the catalog; pick another", s.Name)
	case s.Kind == Job && *s.Count < 1:
		return FieldPath{"count"}.Refuse("a job runs at least once, not %d times", *s.Count)
	case s.Kind == Fleet && s.Transient:
		return FieldPath{"transient"}.Refuse("a fleet never ends, so it cannot be transient")
	case len(s.Template.Parameters) > 0 && (s.Kind != Job || s.Transient):
		return FieldPath{"parameters"}.Refuse("only a job that is kept can be submitted; remove them, or use env")
	case len(s.Template.Parameters) > 0 && len(s.Template.Volumes) > 0:
		return FieldPath{"parameters"}.Refuse("each run would leave volumes of its own behind, so a job that is submitted takes none; use a mount")
	case s.Transient && s.Schedule.Cron != "":
		return FieldPath{"transient"}.Refuse("a scheduled job never ends, so it cannot be transient")
	case s.Template.Terminal != nil && (!s.Transient || *s.Count != 1):
		return FieldPath{"terminal"}.Refuse("only a transient job of one container has a terminal")
	case s.Template.Stdin && (!s.Transient || *s.Count != 1 || s.Template.Terminal != nil):
		return FieldPath{"stdin"}.Refuse("only a transient job of one container, with no terminal, has a pipe for its input")
	case s.EveryNode && s.Kind != Fleet:
		return FieldPath{"every_node"}.Refuse("only a fleet takes every_node; remove it, or make this a fleet")
	case s.EveryNode && s.Count != nil:
		return FieldPath{"count"}.Refuse("with every_node the nodes decide the count; remove one of the two")
	}
	if s.Count != nil {
		if err := ValidateCount(*s.Count); err != nil {
			return err
		}
	}
	return cmp.Or(
		s.Template.Validate(s.Kind),
		ValidateDuration(FieldPath{"lost_after"}, s.LostAfter, Second),
		ValidateRange(FieldPath{"priority"}, s.Priority, -MaxPriority, MaxPriority),
		s.validatePlacing(),
		s.validateExports(),
		s.normalizeBatch(s.Kind),
		s.Update.normalize(s.Kind, s.EveryNode, len(s.Template.Volumes) > 0),
		s.validateVolumeUse(),
		s.validateAfter(),
		s.validateGang(),
		s.normalizeBuffer(),
		s.normalizeAutoscale(),
		validateLabels(s.Labels),
	)
}

// ValidateCount checks an application's count.
func ValidateCount(count int) error { return ValidateRange(FieldPath{"count"}, count, 0, MaxCount) }

// ValidateRange refuses a number outside least to most.
func ValidateRange(at FieldPath, n, least, most int) error {
	if n < least || n > most {
		return at.Refuse("%d is outside %d to %d", n, least, most)
	}
	return nil
}

// QueueKind stands for a queue in an Applied.
const QueueKind Kind = "queue"

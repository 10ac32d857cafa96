package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// ExternalSpec submits an application that brings its own master.
type ExternalSpec struct {
	structs.ExternalSettings
	Queue    string `codec:"queue"`
	Priority int    `codec:"priority,omitempty"`
	// Constraints hold for all its containers, as do the Demands of the master's template.
	Constraints []structs.Constraint `codec:"constraints,omitempty"`
	// Master needs no command if the application is unmanaged.
	Master structs.Launch `codec:"master"`
	// User comes to own it. The leader sets it.
	User string `codec:"user,omitempty"`
}

// Normalize fills in the defaults and checks the result.
func (s *ExternalSpec) Normalize() error {
	s.Queue, s.MaxAttempts = cmp.Or(s.Queue, structs.DefaultQueue), cmp.Or(s.MaxAttempts, structs.DefaultAttempts)
	s.MasterTimeout, s.LeaseTimeout = cmp.Or(s.MasterTimeout, structs.DefaultMasterTimeout), cmp.Or(s.LeaseTimeout, structs.DefaultLeaseTimeout)
	switch {
	case len(s.Tags) > structs.MaxApplicationTags:
		return structs.FieldPath{"tags"}.Refuse("there are %d tags; the limit is %d", len(s.Tags), structs.MaxApplicationTags)
	case max(len(s.Viewers), len(s.Modifiers)) > structs.MaxListedUsers:
		return structs.FieldPath{"acl"}.Refuse("a list names more than %d users", structs.MaxListedUsers)
	}
	for _, text := range slices.Concat([]string{s.Title, s.Type}, s.Tags, s.Viewers, s.Modifiers) {
		if err := structs.ValidateName("a name, type, tag or user", cmp.Or(text, "none")); err != nil {
			return err
		}
	}
	if err := s.Master.Normalize(!s.Unmanaged); err != nil {
		return fmt.Errorf("the master of %s: %w", s.ID, err)
	}
	return cmp.Or(
		structs.ValidateRange(structs.FieldPath{"max_attempts"}, s.MaxAttempts, 1, structs.MaxAttempts),
		structs.ValidateRange(structs.FieldPath{"priority"}, s.Priority, -structs.MaxPriority, structs.MaxPriority),
		structs.ValidateDuration(structs.FieldPath{"failure_window"}, s.FailureWindow, 0),
		structs.ValidateDuration(structs.FieldPath{"master_timeout"}, s.MasterTimeout, structs.Second),
		structs.ValidateDuration(structs.FieldPath{"lease_timeout"}, s.LeaseTimeout, structs.Second),
		structs.ValidateConstraints("constraint", s.Constraints),
	)
}

// NewApplication is an ID to submit an application with.
type NewApplication struct {
	ID    structs.ApplicationID `codec:"id"`
	Sizes structs.Sizes         `codec:"sizes"`
}

// Killing ends an external application.
type Killing struct {
	ID          structs.ApplicationID `codec:"id"`
	Diagnostics string                `codec:"diagnostics,omitempty"`
	// User is who asks. The leader sets it.
	User string `codec:"user,omitempty"`
}

// Normalize shortens the diagnostics.
func (k *Killing) Normalize() error {
	k.Diagnostics = clip(k.Diagnostics)
	return nil
}

// MaxDiagnosticBytes is how much of a diagnostic text is kept.
const MaxDiagnosticBytes = 8 << 10

// clip cuts rather than refuses, since a long stack trace must not keep an application from ending.
func clip(diagnostics string) string {
	return strings.ToValidUTF8(diagnostics[:min(len(diagnostics), MaxDiagnosticBytes)], "")
}

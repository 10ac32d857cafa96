package wire

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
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

// Limits of a master's calls.
const (
	// MaxRequests bounds an attempt's standing ResourceRequests, and each list in an Allocating.
	MaxRequests     = 16384
	MaxWants        = 256
	MaxAllocateWait = structs.Minute
)

// In a master's requests, Attempt is that of the caller's secret. A caller may leave
// it out, and the leader sets it; one that names another attempt is refused.

// Registering announces a master to the leader.
type Registering struct {
	Attempt structs.AttemptID `codec:"attempt"`
	structs.Contact
}

// Normalize checks the request.
func (r *Registering) Normalize() error {
	return cmp.Or(
		structs.ValidateName("host", cmp.Or(r.Host, "none")),
		structs.ValidateRange(structs.FieldPath{"rpc_port"}, r.Port, -1, math.MaxUint16),
		structs.ValidateName("tracking URL", cmp.Or(r.TrackingURL, "none")),
	)
}

// Registered answers a Registering.
type Registered struct {
	Attempt   structs.AttemptID `codec:"attempt"`
	Queue     string            `codec:"queue"`
	Sizes     structs.Sizes     `codec:"sizes"`
	Viewers   structs.Users     `codec:"viewers,omitempty"`
	Modifiers structs.Users     `codec:"modifiers,omitempty"`
}

// Anywhere is the place of the request that gives a Want's size and total.
const Anywhere = "*"

// ResourceRequest replaces the one with the same Want and Place. A Count of 0 cancels it.
type ResourceRequest struct {
	structs.Want
	// Place is a node's name or address, a rack such as DefaultRack, or Anywhere.
	Place     string
	Resources structs.Resources
	Count     int
	// Strict, on a rack or on Anywhere, grants there only what a narrower request asks for.
	Strict bool
}

// Allocating is a master's heartbeat, with the changes to what it wants.
type Allocating struct {
	Attempt structs.AttemptID
	// ResponseID is that of the last Allotment received, or 0 after registering.
	ResponseID int
	Asks       []ResourceRequest
	Release    []structs.ContainerID
	// Avoid adds to the places where nothing is granted, and Allow takes from them.
	Avoid, Allow []string
	Progress     float32
	// Wait holds the answer until there is news, for that long at most. A repeat of the call cuts it short.
	Wait structs.Duration
}

// Normalize fills in the defaults and checks the result.
func (a *Allocating) Normalize() error {
	if n := max(len(a.Asks), len(a.Release), len(a.Avoid), len(a.Allow)); n > MaxRequests {
		return structs.Errorf(structs.TooLarge, "a list has %d items; the limit is %d, so send it in parts", n, MaxRequests)
	}
	if a.Wait < 0 || a.Wait > MaxAllocateWait {
		return structs.FieldPath{"wait"}.Refuse("%s is outside 0s to %s", a.Wait, MaxAllocateWait)
	}
	// A master that divides by no work at all must not fail for it.
	if a.Progress = min(max(a.Progress, 0), 1); math.IsNaN(float64(a.Progress)) {
		a.Progress = 0
	}
	for _, place := range slices.Concat(a.Avoid, a.Allow) {
		if err := structs.ValidateName("a place to avoid", place); err != nil {
			return err
		}
	}
	for i := range a.Asks {
		if err := a.Asks[i].normalize(); err != nil {
			return err
		}
	}
	return nil
}

func (r *ResourceRequest) normalize() error {
	r.Place = cmp.Or(r.Place, Anywhere)
	sample := structs.Template{Command: []string{"none"}, Resources: r.Resources}
	sample.FillDefaults(structs.External)
	r.Resources = sample.Resources
	return cmp.Or(sample.Validate(structs.External), structs.ValidateName("an ask's place", r.Place), structs.ValidateRange(structs.FieldPath{"num_containers"}, r.Count, 0, structs.MaxCount))
}

// Allotment answers an Allocating with what is new since the last.
type Allotment struct {
	// Resync, which comes alone, says that this leader does not know the master.
	// It must register again, count from 0, and repeat all its asks.
	Resync     bool
	ResponseID int
	// Granted and Ended may repeat the last Allotment of an earlier leader.
	Granted, Ended []view.GrantReport
	// Warned lists all the containers that are about to be preempted.
	Warned []structs.ContainerID
	// Headroom is how much more the queue could have now.
	Headroom     structs.Resources
	Nodes        int
	UpdatedNodes []view.NodeReport
}

// Exchange is the part of an Allocating that outlives a leader.
type Exchange struct {
	Attempt  structs.AttemptID     `codec:"attempt"`
	Release  []structs.ContainerID `codec:"release,omitempty"`
	Progress float32               `codec:"progress,omitempty"`
	// Known and KnownEnded are what the master has now shown that it received.
	Known      []structs.ContainerID `codec:"known,omitempty"`
	KnownEnded []structs.ContainerID `codec:"known_ended,omitempty"`
}

// Finishing is a master's last word.
type Finishing struct {
	Attempt     structs.AttemptID `codec:"attempt"`
	Verdict     structs.Verdict   `codec:"verdict"`
	Diagnostics string            `codec:"diagnostics,omitempty"`
	TrackingURL string            `codec:"tracking_url,omitempty"`
}

// Normalize fills in the defaults and checks the result.
func (f *Finishing) Normalize() error {
	f.Verdict, f.Diagnostics = cmp.Or(f.Verdict, structs.VerdictEnded), clip(f.Diagnostics)
	if all := []structs.Verdict{structs.VerdictSucceeded, structs.VerdictFailed, structs.VerdictKilled, structs.VerdictEnded}; !slices.Contains(all, f.Verdict) {
		return structs.FieldPath{"final_application_status"}.Refuse("%q is not one of %q", f.Verdict, all)
	}
	return structs.ValidateName("tracking URL", cmp.Or(f.TrackingURL, "none"))
}

// Starting runs a process in a granted container.
type Starting struct {
	Container structs.ContainerID `codec:"container"`
	Launch    structs.Launch      `codec:"launch"`
	// Resources, where not zero, must be within the grant. The process gets all of that either way.
	Resources structs.Resources `codec:"resources"`
}

// Normalize fills in the defaults and checks the result.
func (s *Starting) Normalize() error {
	if t := &s.Launch.Template; len(t.Ports) > 0 {
		return structs.FieldPath{"port"}.Refuse("a granted container has no ports; have the process listen on port 0")
	} else if len(t.Keys()) > 0 {
		return structs.FieldPath{"env_kv"}.Refuse("a master has no right to keys; give it the values to pass on")
	}
	return s.Launch.Normalize(true)
}

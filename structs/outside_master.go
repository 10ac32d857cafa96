package structs

import (
	"cmp"
	"math"
	"slices"
)

// In a master's requests, Attempt is that of the caller's secret. A caller may leave
// it out, and the leader sets it; one that names another attempt is refused.

// Limits of a master's calls.
const (
	// MaxRequests bounds an attempt's standing ResourceRequests, and each list in an Allocating.
	MaxRequests     = 16384
	MaxWants        = 256
	MaxAllocateWait = Minute
)

// Registering announces a master to the leader.
type Registering struct {
	Attempt AttemptID `codec:"attempt"`
	Contact
}

// Normalize checks the request.
func (r *Registering) Normalize() error {
	return cmp.Or(
		ValidateName("host", cmp.Or(r.Host, "none")),
		validateWhole(field{"rpc_port"}, r.Port, -1, math.MaxUint16),
		ValidateName("tracking URL", cmp.Or(r.TrackingURL, "none")),
	)
}

// Welcome answers a Registering.
type Welcome struct {
	Attempt   AttemptID `codec:"attempt"`
	Queue     string    `codec:"queue"`
	Sizes     Sizes     `codec:"sizes"`
	Viewers   Users     `codec:"viewers,omitempty"`
	Modifiers Users     `codec:"modifiers,omitempty"`
}

// Want names the ResourceRequests that describe the same containers. The lowest Priority is served first.
type Want struct {
	Priority  int   `codec:"priority,omitempty"`
	RequestID int64 `codec:"request_id,omitempty"`
}

// Anywhere is the place of the request that gives a Want's size and total.
const Anywhere = "*"

// ResourceRequest replaces the one with the same Want and Place. A Count of 0 cancels it.
type ResourceRequest struct {
	Want
	// Place is a node's name or address, a rack such as DefaultRack, or Anywhere.
	Place     string
	Resources Resources
	Count     int
	// Strict, on a rack or on Anywhere, grants there only what a narrower request asks for.
	Strict bool
}

// Allocating is a master's heartbeat, with the changes to what it wants.
type Allocating struct {
	Attempt AttemptID
	// ResponseID is that of the last Allotment received, or 0 after registering.
	ResponseID int
	Asks       []ResourceRequest
	Release    []ContainerID
	// Avoid adds to the places where nothing is granted, and Allow takes from them.
	Avoid, Allow []string
	Progress     float32
	// Wait holds the answer until there is news, for that long at most. A repeat of the call cuts it short.
	Wait Duration
}

// Normalize fills in the defaults and checks the result.
func (a *Allocating) Normalize() error {
	if n := max(len(a.Asks), len(a.Release), len(a.Avoid), len(a.Allow)); n > MaxRequests {
		return Errorf(TooLarge, "a list has %d items; the limit is %d, so send it in parts", n, MaxRequests)
	}
	if a.Wait < 0 || a.Wait > MaxAllocateWait {
		return field{"wait"}.refuse("%s is outside 0s to %s", a.Wait, MaxAllocateWait)
	}
	// A master that divides by no work at all must not fail for it.
	if a.Progress = min(max(a.Progress, 0), 1); math.IsNaN(float64(a.Progress)) {
		a.Progress = 0
	}
	for _, place := range slices.Concat(a.Avoid, a.Allow) {
		if err := ValidateName("a place to avoid", place); err != nil {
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
	sample := Template{Command: []string{"none"}, Resources: r.Resources}
	sample.fillDefaults(Outside)
	r.Resources = sample.Resources
	return cmp.Or(sample.validate(Outside), ValidateName("an ask's place", r.Place), validateWhole(field{"num_containers"}, r.Count, 0, MaxCount))
}

// Allotment answers an Allocating with what is new since the last.
type Allotment struct {
	// Resync, which comes alone, says that this leader does not know the master.
	// It must register again, count from 0, and repeat all its asks.
	Resync     bool
	ResponseID int
	// Granted and Ended may repeat the last Allotment of an earlier leader.
	Granted, Ended []GrantReport
	// Warned lists all the containers that are about to be preempted.
	Warned []ContainerID
	// Headroom is how much more the queue could have now.
	Headroom     Resources
	Nodes        int
	UpdatedNodes []NodeReport
}

// Exchange is the part of an Allocating that outlives a leader.
type Exchange struct {
	Attempt  AttemptID     `codec:"attempt"`
	Release  []ContainerID `codec:"release,omitempty"`
	Progress float32       `codec:"progress,omitempty"`
	// Known and KnownEnded are what the master has now shown that it received.
	Known      []ContainerID `codec:"known,omitempty"`
	KnownEnded []ContainerID `codec:"known_ended,omitempty"`
}

// Finishing is a master's last word.
type Finishing struct {
	Attempt     AttemptID `codec:"attempt"`
	Verdict     Verdict   `codec:"verdict"`
	Diagnostics string    `codec:"diagnostics,omitempty"`
	TrackingURL string    `codec:"tracking_url,omitempty"`
}

// Normalize fills in the defaults and checks the result.
func (f *Finishing) Normalize() error {
	f.Verdict, f.Diagnostics = cmp.Or(f.Verdict, VerdictEnded), clip(f.Diagnostics)
	if all := []Verdict{VerdictSucceeded, VerdictFailed, VerdictKilled, VerdictEnded}; !slices.Contains(all, f.Verdict) {
		return field{"final_application_status"}.refuse("%q is not one of %q", f.Verdict, all)
	}
	return ValidateName("tracking URL", cmp.Or(f.TrackingURL, "none"))
}

// Starting runs a process in a granted container.
type Starting struct {
	Container ContainerID `codec:"container"`
	Launch    Launch      `codec:"launch"`
	// Resources, where not zero, must be within the grant. The process gets all of that either way.
	Resources Resources `codec:"resources"`
}

// Normalize fills in the defaults and checks the result.
func (s *Starting) Normalize() error {
	if t := &s.Launch.Template; len(t.Ports) > 0 {
		return field{"port"}.refuse("a granted container has no ports; have the process listen on port 0")
	} else if len(t.Keys()) > 0 {
		return field{"env_kv"}.refuse("a master has no right to keys; give it the values to pass on")
	}
	return s.Launch.normalize(true)
}

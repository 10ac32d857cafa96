package structs

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// External is the kind of an application whose master is a program of its own.
const External Kind = "application"

// ExternalState is what only an application with a master of its own has.
//
// ExternalState is what only such an application has. Copies of an
// application share it, so it is replaced and never changed.
type ExternalState struct {
	ExternalSettings
	// Failures counts the attempts that failed by their own fault.
	//
	// Failures counts the attempts that failed by their own fault. With a FailureWindow,
	// it counts those within that of the latest, and FailedAt has their times.
	Failures int    `codec:"failures,omitempty"`
	FailedAt []Time `codec:"failed_at,omitempty" json:"-"`
	// Epoch is the one in which the current attempt began. A restore ends the attempt,
	// since its master knows of containers that the backup does not.
	Epoch uint64 `codec:"epoch" json:"-"`
	// Granted is the number of the current attempt's latest container.
	Granted int64 `codec:"granted,omitempty" json:"-"`
	// Registered is set once the current attempt's master has registered.
	Registered bool `codec:"registered,omitempty"`
	Contact
	// Progress runs from 0 to 1.
	Progress    float32 `codec:"progress,omitempty"`
	Diagnostics string  `codec:"diagnostics,omitempty" json:",omitempty"`
	// Verdict is what its master said when it finished.
	Verdict Verdict `codec:"verdict,omitempty" json:",omitempty"`
}

// NeedsMaster reports whether the current attempt still waits for its master's container.
func (o *ExternalState) NeedsMaster() bool { return !o.Unmanaged && o.Granted == 0 }

// CountFailure charges the application with a failed attempt, and forgives those that are too old.
func (o *ExternalState) CountFailure(now Time) {
	if o.Failures++; o.FailureWindow > 0 {
		o.FailedAt = append(slices.DeleteFunc(slices.Clone(o.FailedAt), func(t Time) bool { return t.Add(o.FailureWindow) <= now }), now)
		o.Failures = len(o.FailedAt)
	}
}

// Contact is where a master can be reached.
type Contact struct {
	Host        string `codec:"host,omitempty" json:",omitempty"`
	Port        int    `codec:"port,omitempty" json:",omitempty"`
	TrackingURL string `codec:"tracking_url,omitempty" json:",omitempty"`
}

// Verdict is how an application's work turned out.
type Verdict string

// The verdicts. VerdictEnded says nothing of success.
const (
	VerdictSucceeded Verdict = "succeeded"
	VerdictFailed    Verdict = "failed"
	VerdictKilled    Verdict = "killed"
	VerdictEnded     Verdict = "ended"
)

// Verdict is the master's own, or else what became of the application. It is empty until the end.
func (a *Application) Verdict() Verdict {
	switch {
	case a.EndedAt != 0:
		return cmp.Or(a.External.Verdict, VerdictFailed)
	case a.Stopped:
		return VerdictKilled
	}
	return ""
}

// AttemptID names the current attempt of an external application.
func (a *Application) AttemptID() AttemptID {
	return AttemptID{Application: a.External.ID, Number: a.Attempt}
}

// Users is a list of who has a right. AnyUser stands for everybody.
type Users []string

// Has reports whether the list takes in a user.
func (u Users) Has(user string) bool { return slices.Contains(u, user) || slices.Contains(u, AnyUser) }

// Grant is what only a container of such an application has. It is replaced, never changed.
type Grant struct {
	ID ContainerID `codec:"id"`
	// Want names the asks that it meets.
	Want
	// Launched is set once there is something to run in it.
	Launched bool `codec:"launched,omitempty"`
	// Ending is the exit status to report if its master has asked for its end.
	Ending int `codec:"ending,omitempty" json:"-"`
	// Known and KnownEnded say what its master has acknowledged, so that a new leader tells it only the rest.
	Known      bool `codec:"known,omitempty" json:"-"`
	KnownEnded bool `codec:"known_ended,omitempty" json:"-"`
}

// Vacant reports whether the container is only a lease, which its master may yet start.
func (c *Container) Vacant() bool { return c.Grant != nil && !c.Grant.Launched && c.Active() }

// Over reports whether a master should count on the container no longer: it has
// ended, or its node has been silent for so long that it was given up.
func (c *Container) Over() bool { return c.Ended() || c.Drain != nil && c.SilentSince != 0 }

// Lapse proposes to end an attempt whose master is out of reach.
type Lapse struct {
	Attempt AttemptID `codec:"attempt"`
	Why     string    `codec:"why"`
	// AtFault counts it against the application's attempts.
	AtFault bool `codec:"at_fault,omitempty"`
}

// NoSuchExternal is the error for an ID that names no application.
func NoSuchExternal(id ApplicationID) error {
	return Errorf(NotFound, "there is no %s; it was never submitted, or has been forgotten since it ended", id)
}

// The exit statuses that no process gives. The numbers are YARN's.
const (
	ExitNotEnded = -1000
	// ExitAborted is for a container that was released, never started, or lost with its node.
	ExitAborted         = -100
	ExitPreempted       = -102
	ExitOverMemory      = -104
	ExitStoppedByMaster = -105
	ExitStoppedByLeader = -106
)

// DrainExitStatus returns the exit status that a master is given for a container that was removed.
func (c *Container) DrainExitStatus() int {
	switch {
	case c.Grant.Ending != 0:
		return c.Grant.Ending
	case c.Drain.Outcome == PhasePreempted:
		return ExitPreempted
	case !c.Grant.Launched || c.SilentSince != 0:
		return ExitAborted
	}
	return ExitStoppedByLeader
}

// Want names the ResourceRequests that describe the same containers. The lowest Priority is served first.
type Want struct {
	Priority  int   `codec:"priority,omitempty"`
	RequestID int64 `codec:"request_id,omitempty"`
}

// ApplicationID numbers an external application as YARN does.
type ApplicationID struct {
	// Cluster is when the cluster was created or last restored, in milliseconds.
	Cluster int64 `codec:"cluster"`
	Number  int   `codec:"number"`
}

func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.Cluster, id.Number)
}

// Name returns the application's name among fleets and jobs.
func (id ApplicationID) Name() string { return fmt.Sprintf("app-%d-%04d", id.Cluster, id.Number) }

// AttemptID numbers one run of an application's master, from 1.
type AttemptID struct {
	Application ApplicationID `codec:"application"`
	Number      int           `codec:"number"`
}

// AttemptPrefix starts the text of an AttemptID, and so a master's secret.
const AttemptPrefix = "appattempt_"

func (id AttemptID) String() string {
	return fmt.Sprintf("%s%d_%04d_%06d", AttemptPrefix, id.Application.Cluster, id.Application.Number, id.Number)
}

// ParseAttemptID undoes String.
func ParseAttemptID(text string) (id AttemptID, ok bool) {
	_, err := fmt.Sscanf(strings.ReplaceAll(text, "_", " "), "appattempt %d %d %d", &id.Application.Cluster, &id.Application.Number, &id.Number)
	return id, err == nil && id.String() == text
}

// ContainerID numbers a container of an attempt, from 1. No leader repeats a number.
type ContainerID struct {
	Attempt AttemptID `codec:"attempt"`
	Number  int64     `codec:"number"`
}

func (id ContainerID) String() string {
	app := id.Attempt.Application
	return fmt.Sprintf("container_%d_%04d_%02d_%06d", app.Cluster, app.Number, id.Attempt.Number, id.Number)
}

// SigningKey is the cluster's secret for tokens that must outlive a leader.
type SigningKey []byte

// Secret returns the subject with its signature. An attempt's secret has the
// AttemptID as its subject, and a delegation token's has DelegationPrefix and the accessor.
func (k SigningKey) Secret(subject string) string {
	mac := hmac.New(sha256.New, k)
	mac.Write([]byte(subject))
	return subject + "." + hex.EncodeToString(mac.Sum(nil))
}

// Subject returns what a secret was made for, if this key made it.
func (k SigningKey) Subject(secret string) (subject string, ok bool) {
	subject = secret[:max(strings.LastIndexByte(secret, '.'), 0)]
	return subject, len(k) > 0 && hmac.Equal([]byte(secret), []byte(k.Secret(subject)))
}

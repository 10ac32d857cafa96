package structs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Phase is where a container is in its life.
type Phase string

// The phases. A container ends in one of the last five, and then stays there.
const (
	PhasePending   Phase = "pending"
	PhaseStarting  Phase = "starting"
	PhaseRunning   Phase = "running"
	PhaseStopping  Phase = "stopping"
	PhaseUnknown   Phase = "unknown"
	PhaseSucceeded Phase = "succeeded"
	PhaseFailed    Phase = "failed"
	PhaseStopped   Phase = "stopped"
	PhasePreempted Phase = "preempted"
	PhaseLost      Phase = "lost"
)

// Identity is the part of a container that is fixed when it is placed.
type Identity struct {
	ID          string `codec:"id"`
	Application string `codec:"application"`
	Attempt     int    `codec:"attempt,omitempty"`
	Revision    int    `codec:"revision,omitempty"`
	Index       int    `codec:"index,omitempty"`
	Node        string `codec:"node"`
	Address     string `codec:"address,omitempty"`
	Lease
	ReadinessGates []string `codec:"readiness_gates,omitempty"`
	DeletableGates []string `codec:"deletable_gates,omitempty"`
	CreatedAt      Time     `codec:"created_at"`
	// VolumeDir names the copy of its index's volumes that it has, if any.
	VolumeDir string `codec:"volume_dir,omitempty" json:"-" since:"2"`
	// RunOf is the job of which its application is a run.
	RunOf string `codec:"run_of,omitempty" json:"-" since:"2"`
	// Peers is its Gang's. Only its node has this copy.
	Peers string `codec:"peers,omitempty" json:"-" since:"2"`
	// DefaultStop is how its template had it stop, for a leader that adopts it and has no template.
	DefaultStop *StopOrder `codec:"parting,omitempty" json:"-"`
}

// Origin returns whose uid, token user and name in the mesh it has. A run has its job's, since
// it must be able to change what the last run wrote, and no allow could name it.
func (c *Identity) Origin() string { return cmp.Or(c.RunOf, c.Application) }

// Container is the process that runs in an allocation.
type Container struct {
	Identity
	// Queue and User are charged for its room.
	Queue string `codec:"queue"`
	User  string `codec:"user,omitempty"`
	// Master marks the container of an application's master.
	Master bool `codec:"master,omitempty" json:",omitempty"`
	// PolicyIDs are those of its token, and InMesh lets its node have its certificate. Both last even if its revision is lost.
	InMesh    bool     `codec:"in_mesh,omitempty" json:"-" since:"2"`
	PolicyIDs []string `codec:"policy_ids,omitempty" json:"-" since:"2"`

	// Desired state, written only by the leader.
	Grant  *Grant  `codec:"grant,omitempty" json:",omitempty"`
	Claim  *Claim  `codec:"claim,omitempty"`
	Drain  *Drain  `codec:"drain,omitempty"`
	Notice *Notice `codec:"notice,omitempty" json:",omitempty"`
	// Unmarked is the Mark of the last drain that was lifted. Its keeper may yet report that one.
	Unmarked uint64 `codec:"unmarked,omitempty" json:"-" since:"2"`
	// Stop is set once a draining container is not held. It is then out of the
	// catalog, and its node may signal it. It is lifted if the keeper finds it held after all.
	Stop        *StopOrder `codec:"stop,omitempty"`
	SilentSince Time       `codec:"silent_since,omitempty"`

	// Process and Conditions are observed state, which follows the node's reports.
	Process    Process      `codec:"process"`
	Conditions []Condition  `codec:"conditions,omitempty"`
	WasReady   bool         `codec:"was_ready,omitempty"`
	Inputs     *InputStatus `codec:"inputs,omitempty" json:"-" since:"2"`
	// RunningSince is when the leader learnt of the start, by the leader's clock.
	RunningSince Time `codec:"running_since,omitempty" json:"-"`
	// HeldSince is when it was claimed, or else began to run. It is zero unless it is held.
	HeldSince Time `codec:"held_since,omitempty" json:",omitempty"`
	// Outcome is the final phase, and empty until there is one.
	Outcome Phase `codec:"outcome,omitempty"`
	EndedAt Time  `codec:"ended_at,omitempty"`
	// AccountedUntil is set if it was given up on once, and its time until then is in the accounts already.
	AccountedUntil Time `codec:"accounted_until,omitempty" json:"-" since:"2"`
	// LostClaim is the claim that it had when it was given up on, in case it turns out to run still.
	LostClaim *Claim `codec:"lost_claim,omitempty" json:"-"`
	RaftIndex
}

// Drain says why a container is or was being removed.
//
// Drain marks a container for removal. It is never lifted, unless it is provisional or has a Mark.
type Drain struct {
	Reason string `codec:"reason"`
	// Force, which only a person or a deadline of theirs sets, removes even a held container.
	Force bool `codec:"force,omitempty"`
	// Outcome, if set, is the phase in which the container ends, in place of stopped.
	Outcome Phase `codec:"outcome,omitempty" json:",omitempty"`
	// Successor is set by a rollout, to the revision that is to replace the container.
	Successor int `codec:"successor,omitempty" json:"-"`
	// Provisional is set while the only cause is its node's silence. It orders no stop, and is judged again when the node returns.
	Provisional bool `codec:"provisional,omitempty" json:",omitempty" since:"2"`
	// Evicted is set if its node asked for the removal, since it took too much of the disk.
	Evicted bool `codec:"evicted,omitempty" json:",omitempty" since:"2"`
	// Unhealthy is set if a check has failed for its restart_after.
	Unhealthy bool `codec:"unhealthy,omitempty" json:"-" since:"2"`
	// Restart is set if its successor is to be of the same revision, and in the same place.
	Restart bool `codec:"restart,omitempty" json:"-" since:"2"`
	// Final keeps a job's index that fails by this from being retried.
	Final bool `codec:"final,omitempty" json:"-" since:"2"`
	// Backfill is set while the only cause is a rollout, and players may still join its match.
	Backfill bool `codec:"backfill,omitempty" json:",omitempty" since:"2"`
	// Mark is set while the only cause is its node's drain or a move of its volumes, which may be cancelled. It is the index at which that marked it.
	Mark uint64 `codec:"mark,omitempty" json:"-" since:"2"`
	// MaxGrace, if set, bounds the stop order.
	MaxGrace Duration `codec:"max_grace,omitempty" json:",omitempty" since:"2"`
}

// And returns the drain with what a later cause adds. The first reason stands.
func (d Drain) And(later Drain) Drain {
	if later.Force {
		d.Force, d.Outcome = true, cmp.Or(d.Outcome, later.Outcome)
	}
	if d.MaxGrace == 0 || later.MaxGrace != 0 && later.MaxGrace < d.MaxGrace {
		d.MaxGrace = later.MaxGrace
	}
	d.Provisional, d.Backfill, d.Mark = d.Provisional && later.Provisional, false, 0
	return d
}

// IsLifted reports whether it was for a drain of its node, or a move of its volumes, that has since been cancelled. d may be nil.
func (d *Drain) IsLifted(unmarked uint64) bool { return d != nil && d.Mark != 0 && d.Mark <= unmarked }

// Admits reports whether a claim may have the container: one that joins its match, or one that begins another. d may be nil.
func (d *Drain) Admits(joining bool) bool { return d == nil || d.Backfill && joining }

// NoSuchContainer is the error for an ID that is not on record.
func NoSuchContainer(id string) error {
	return Errorf(NotFound, "there is no container %q; `muster status NAME` lists those that are still on record", id)
}

// Notice warns a container that queue For wants its room. It is lifted if that passes.
type Notice struct {
	For string `codec:"for"`
	At  Time   `codec:"at"`
}

// StopOrder has a node wait Delay, send SIGTERM, wait Grace and send SIGKILL.
// The node times both from when it gets the order, so no clock need agree.
type StopOrder struct {
	Delay Duration `codec:"delay,omitempty"`
	Grace Duration `codec:"grace,omitempty"`
	// Cleanup is how long its tasks may outlast the program.
	Cleanup Duration `codec:"cleanup,omitempty" json:",omitempty" since:"2"`
	// Seen is the version of the game that the leader had when it gave the order.
	Seen uint64 `codec:"seen,omitempty" json:"-"`
}

// Within returns the order with each of its waits cut to a bound, or o itself if they are within it or that is 0.
// The usual delay is never cut, since callers would lose requests.
func (o *StopOrder) Within(bound Duration) *StopOrder {
	cut := StopOrder{Delay: min(o.Delay, max(bound, DefaultShutdownDelay)), Grace: min(o.Grace, bound), Cleanup: min(o.Cleanup, bound), Seen: o.Seen}
	if bound == 0 || cut == *o {
		return o
	}
	return &cut
}

// StopOrder returns how a container of the template is stopped once it has been ready.
func (t *Template) StopOrder() *StopOrder {
	return &StopOrder{Delay: *t.ShutdownDelay, Grace: *t.Grace, Cleanup: t.cleanupTime()}
}

// Condition is a named fact about a container, such as a check's result.
type Condition struct {
	Name    string `codec:"name"`
	True    bool   `codec:"true,omitempty"`
	Message string `codec:"message,omitempty"`
}

// Phase sums up the container's state.
func (c *Container) Phase() Phase {
	switch {
	case c.Ended():
		return c.Outcome
	case c.SilentSince != 0:
		return PhaseUnknown
	case c.Stop != nil || c.Process.IsCleaningUp():
		return PhaseStopping
	case c.Started():
		return PhaseRunning
	case c.Process.Preparing != "":
		return PhaseStarting
	}
	return PhasePending
}

// Started reports whether the node has said that the process began.
func (c *Container) Started() bool { return c.Process.StartedAt != 0 }

// Ended reports whether the container has its final phase.
func (c *Container) Ended() bool { return c.Outcome != "" }

// GivenUp reports whether the container has ended without anybody seeing it do so.
func (c *Container) GivenUp() bool { return c.Ended() && c.Process.Exit.Code == ExitUnknown }

// Active reports whether the container counts towards its application's size.
func (c *Container) Active() bool { return !c.Ended() && c.Drain == nil }

// FellSilentBefore orders containers on silent nodes as they will be lost.
func (c *Container) FellSilentBefore(other *Container) bool {
	return c.SilentSince < other.SilentSince || c.SilentSince == other.SilentSince && c.ID < other.ID
}

// MayReturn reports whether the container has been replaced only in case its silent node is dead.
func (c *Container) MayReturn() bool { return !c.Ended() && c.Drain != nil && c.Drain.Provisional }

// Charged reports whether the container counts against its queue. One on a silent
// node does not, as that node's capacity is not shared out either.
func (c *Container) Charged() bool { return !c.Ended() && c.SilentSince == 0 }

// Ready reports whether the container is running with every readiness gate open.
func (c *Container) Ready() bool { return c.Phase() == PhaseRunning && c.allTrue(c.ReadinessGates) }

// Serving reports whether the container runs and has no order to stop, by its node's last word.
func (c *Container) Serving() bool {
	return c.Started() && !c.Ended() && c.Stop == nil && !c.Process.IsCleaningUp()
}

// LastReady is Ready by the node's last word, even if that is now silent.
func (c *Container) LastReady() bool { return c.Serving() && c.allTrue(c.ReadinessGates) }

// Held reports whether nothing but a person's force may remove the container:
// it is claimed, or it was once ready and a deletable gate is still closed.
// A game that has finished is not held by its gates.
func (c *Container) Held() bool {
	finished := c.Process.GameStatus != nil && c.Process.GameStatus.Finished()
	return !c.Ended() && (c.Claim != nil || c.WasReady && !finished && !c.allTrue(c.DeletableGates))
}

// Condition returns the named condition. One that was never set is false.
func (c *Container) Condition(name string) Condition {
	if i := slices.IndexFunc(c.Conditions, func(cond Condition) bool { return cond.Name == name }); i >= 0 {
		return c.Conditions[i]
	}
	return Condition{Name: name}
}

func (c *Container) allTrue(gates []string) bool {
	return !slices.ContainsFunc(gates, func(gate string) bool { return !c.Condition(gate).True })
}

// MergeConditions returns a new list in which updates replace their namesakes.
func MergeConditions(conditions, updates []Condition) []Condition {
	merged := slices.Clone(conditions)
	for _, update := range updates {
		if i := slices.IndexFunc(merged, func(c Condition) bool { return c.Name == update.Name }); i >= 0 {
			merged[i] = update
		} else {
			merged = append(merged, update)
		}
	}
	return merged
}

// ReleaseCondition says what would let a held container go.
func (c *Container) ReleaseCondition() string {
	if i := slices.IndexFunc(c.DeletableGates, func(gate string) bool { return !c.Condition(gate).True }); c.Claim == nil && i >= 0 {
		return "its gate " + c.DeletableGates[i] + " to open"
	}
	return "its claim to end"
}

// HeldUntil says what would let a held container go, and is empty for any other. It reads after "waiting for".
func (c *Container) HeldUntil() string {
	if !c.Held() {
		return ""
	}
	return c.ReleaseCondition()
}

// Process is what a node has reported of a container's process.
type Process struct {
	// Preparing says what delays the start, such as a download or an init step.
	Preparing string `codec:"preparing,omitempty" json:",omitempty"`
	PID       int    `codec:"pid,omitempty"`
	StartedAt Time   `codec:"started_at,omitempty"`
	Exit      *Exit  `codec:"exit,omitempty"`
	// Orphaned means that its keeper died, so its exit status cannot be learnt.
	Orphaned bool `codec:"orphaned,omitempty"`
	// GameStatus is what it has told its SDK, and the claim that its keeper has accepted for it.
	GameStatus *GameStatus `codec:"play,omitempty" json:"Game,omitempty"`
	// Consumed comes with its Exit, unless nobody saw that.
	Consumed *Consumption `codec:"consumed,omitempty" json:",omitempty" since:"2,optional"`
	// Group is set if the container has init, sidecar or cleanup tasks.
	Group *Group `codec:"group,omitempty" json:",omitempty" since:"2"`
}

// Exit is how a process ended.
type Exit struct {
	// Code follows the shell: 128+N after signal N, and 126 or 127 if the program
	// could not be started. It is negative if nobody saw the end.
	//
	// Code follows the shell: 128+N after signal N, 126 or 127 if the program
	// could not be started. It is ExitUnknown if nobody saw the end.
	Code    int    `codec:"code"`
	Message string `codec:"message,omitempty"`
}

// ExitUnknown is the code of a process whose end nobody saw.
const ExitUnknown = -1

// IsOutOfMemory reports whether the kernel killed it for want of memory.
func (e *Exit) IsOutOfMemory() bool {
	return e.Code != 0 && strings.HasPrefix(e.Message, "out of memory")
}

func (e *Exit) String() string {
	switch {
	case e.Code == ExitUnknown:
		return e.Message
	case e.Message == "":
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return fmt.Sprintf("exit status %d (%s)", e.Code, e.Message)
}

package view

import (
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// State sums up an application.
type State string

// The states of an application. Only a fleet is ever ready, canary, paused or failing, and only a job is scheduled or idle, succeeds or fails.
const (
	StatePending   State = "pending"
	StateScheduled State = "scheduled"
	StateIdle      State = "idle"
	StateRunning   State = "running"
	StateReady     State = "ready"
	StateCanary    State = "canary"
	StatePaused    State = "paused"
	StateFailing   State = "failing"
	StateStopping  State = "stopping"
	StateStopped   State = "stopped"
	StateSucceeded State = "succeeded"
	StateFailed    State = "failed"
)

// failingAfter is how many rounds of crashes show that a fleet will not come up.
const failingAfter = 3

// ApplicationStatus is a fleet or a job, with a summary of its containers.
type ApplicationStatus struct {
	structs.Application
	State State
	// Live counts the containers that have not ended, and Running those of them that have started.
	Live, Running int
	// Ready counts the ready, active containers of the current revision.
	Ready int
	// Outdated counts the active containers of earlier revisions.
	Outdated  int
	Draining  int
	Held      int
	Claimed   int
	Succeeded int
	Failed    int
	// Unready says why a running container is not ready, or is empty.
	Unready string
	// Starting says what a container that has not yet started is fetching, or is empty.
	Starting string `codec:"starting,omitempty" json:",omitempty" since:"2,optional"`
	// HeldBack says which of the applications that it comes after has failed, or is empty.
	HeldBack string `codec:"held_back,omitempty" json:",omitempty" since:"2,optional"`
	// Sidecar describes one that has ended while its program runs, and SidecarIn and SidecarName say where its output is.
	Sidecar     string `codec:"sidecar,omitempty" json:",omitempty" since:"2,optional"`
	SidecarIn   string `codec:"sidecar_in,omitempty" json:",omitempty" since:"2,optional"`
	SidecarName string `codec:"sidecar_name,omitempty" json:",omitempty" since:"2,optional"`
	// Moving says how a move of its volumes stands, or is empty.
	Moving string `codec:"moving,omitempty" json:",omitempty" since:"2,optional"`
	// ClaimedByPeers counts, by peer, its containers that the peer has claimed. SpilledTo counts the keys
	// of its claims that went to a peer, each until a minute or so after its claim there has ended.
	ClaimedByPeers map[string]int `codec:"claimed_by_peers,omitempty" json:",omitempty" since:"2,optional"`
	SpilledTo      map[string]int `codec:"spilled_to,omitempty" json:",omitempty" since:"2,optional"`
	// OlderSecrets counts the containers that started with an earlier value of a secret, and WithOlderSecrets has the first of them.
	OlderSecrets     int      `codec:"older_secrets,omitempty" json:",omitempty" since:"2,optional"`
	WithOlderSecrets []string `codec:"with_older_secrets,omitempty" json:",omitempty" since:"2,optional"`
	// Templates says why a container's rendered file is not current, or is empty.
	Templates string `codec:"templates,omitempty" json:",omitempty" since:"2,optional"`
	// CrashesInARow counts the rounds of containers that ended soon after they started.
	CrashesInARow int
	// NewestSince is when the last of the ready containers began to run.
	NewestSince structs.Time `json:",omitempty"`
	// NextRun is when a scheduled job is next due.
	NextRun structs.Time `json:",omitempty"`
	// RollbackAt is when a rollout is given up unless it gets further.
	RollbackAt structs.Time `json:",omitempty"`
	// Template is left out of lists.
	Template *structs.Template `json:",omitempty"`
}

// ContainerCounts counts containers that have not ended. Ready leaves out those that are draining.
type ContainerCounts struct {
	Live, Running, Held, Claimed, Draining, Ready int
	// ActiveClaimed and DrainingHeld count those that are both.
	ActiveClaimed, DrainingHeld int
}

// CountContainer returns what one container adds to the counts.
func CountContainer(c *structs.Container) ContainerCounts {
	if c.Ended() {
		return ContainerCounts{}
	}
	one := func(counts bool) int {
		if counts {
			return 1
		}
		return 0
	}
	return ContainerCounts{
		Live: 1, Running: one(c.Started()), Held: one(c.Held()), Claimed: one(c.Claim != nil),
		Draining: one(c.Drain != nil), Ready: one(c.Drain == nil && c.Ready()),
		ActiveClaimed: one(c.Drain == nil && c.Claim != nil), DrainingHeld: one(c.Drain != nil && c.Held()),
	}
}

// Active counts those that are not draining.
func (n ContainerCounts) Active() int { return n.Live - n.Draining }

// Plus returns n+m.
func (n ContainerCounts) Plus(m ContainerCounts) ContainerCounts {
	return ContainerCounts{
		n.Live + m.Live, n.Running + m.Running, n.Held + m.Held, n.Claimed + m.Claimed, n.Draining + m.Draining, n.Ready + m.Ready,
		n.ActiveClaimed + m.ActiveClaimed, n.DrainingHeld + m.DrainingHeld,
	}
}

// Minus returns n-m.
func (n ContainerCounts) Minus(m ContainerCounts) ContainerCounts {
	return ContainerCounts{
		n.Live - m.Live, n.Running - m.Running, n.Held - m.Held, n.Claimed - m.Claimed, n.Draining - m.Draining, n.Ready - m.Ready,
		n.ActiveClaimed - m.ActiveClaimed, n.DrainingHeld - m.DrainingHeld,
	}
}

// StatusOf sums up an application from the counts of all its containers, and of those of its
// current revision. It leaves NewestSince, Unready and Starting to Inspect.
func StatusOf(app *structs.Application, all, current ContainerCounts) ApplicationStatus {
	s := ApplicationStatus{
		Application: *app, Live: all.Live, Running: all.Running, Held: all.Held, Claimed: all.Claimed, Draining: all.Draining,
		Ready: current.Ready, Outdated: all.Active() - current.Active(), Succeeded: app.Progress.Succeeded, Failed: app.Progress.Failed,
	}
	s.Waiting += s.adviseOnRoom(all)
	s.RollbackAt, s.CrashesInARow = app.RollbackDue(), app.Crashes.InARow
	if app.Rollout != nil && app.Rollout.Irreversible {
		s.RollbackAt = 0
	}
	if s.State = s.state(); app.Scheduled() && !app.Stopped {
		s.NextRun = app.Schedule.Next(app.FiredAt)
	}
	return s
}

// Inspect takes what no count can tell from one of the application's live containers.
func (s *ApplicationStatus) Inspect(c *structs.Container, template *structs.Template) {
	s.inspectSidecars(c)
	switch {
	case c.Drain != nil || c.Revision != s.Revision:
	case c.Process.IsCleaningUp():
		s.Unready = fmt.Sprintf("%s: its program has ended with %s, and its tasks have yet to", c.ID, c.Process.Group.ProgramExit)
	case c.Ready():
		s.NewestSince = max(s.NewestSince, c.RunningSince)
	case c.SilentSince != 0:
		s.Unready = c.ID + ": node " + c.Node + " is silent"
	case c.Phase() == structs.PhaseStarting:
		// Of the containers that wait for one download, only that which makes it has more to say.
		if text := c.ID + ": " + c.Process.Preparing; len(text) > len(s.Starting) {
			s.Starting = text
		}
	default:
		for _, gate := range c.ReadinessGates {
			if cond := c.Condition(gate); !cond.True && cond.Message != "" {
				s.Unready = c.ID + ": check " + gate + ": " + cond.Message + adviseOnHang(c, template, gate)
			}
		}
	}
}

// maxNamedContainers bounds a list of them in a status.
const maxNamedContainers = 100

// InspectInputs takes the sum of the present versions of the container's secrets.
func (s *ApplicationStatus) InspectInputs(c *structs.Container, secrets string) {
	if c.Inputs.Secrets != secrets {
		if s.OlderSecrets++; len(s.WithOlderSecrets) < maxNamedContainers {
			s.WithOlderSecrets = append(s.WithOlderSecrets, c.ID)
		}
	}
	switch {
	case c.Inputs.Trouble != "":
		s.Templates = c.ID + ": " + c.Inputs.Trouble
	case s.Templates != "" || !c.AwaitsRestart() || !c.Active():
	case c.Held():
		s.Templates = c.ID + ": " + c.RestartReason() + ", so it restarts once it is no longer held"
	default:
		s.Templates = c.ID + ": " + c.RestartReason() + ", so it restarts in its turn, and after any rollout"
	}
}

func adviseOnHang(c *structs.Container, template *structs.Template, gate string) string {
	if !c.WasReady || !slices.ContainsFunc(template.Checks, func(check structs.Check) bool { return check.Name == gate && check.RestartAfter == 0 }) {
		return ""
	}
	return fmt.Sprintf(`; it was ready before, so if it hangs, `+"`muster restart %s`"+` replaces it, and restart_after = "30s" in the check would by itself`, c.ID)
}

// inspectSidecars prefers one that is down to one that has been started again.
func (s *ApplicationStatus) inspectSidecars(c *structs.Container) {
	if c.Process.Group == nil || !c.Serving() {
		return
	}
	for _, task := range c.Process.Group.Tasks {
		if task.Kind == structs.SidecarTask && task.Exit != nil && (s.Sidecar == "" || !task.Running) {
			now := map[bool]string{true: "runs again", false: "is about to be started again"}[task.Running]
			s.Sidecar = fmt.Sprintf("%s: sidecar %s ended with %s, and %s; %s so far", c.ID, task.Name, task.Exit, now, structs.Plural(task.Restarts, "restart"))
			s.SidecarIn, s.SidecarName = c.ID, task.Name
		}
	}
}

func (s *ApplicationStatus) state() State {
	if s.External != nil {
		return s.externalState()
	}
	switch ended := s.EndedAt != 0 && (!s.Stopped || !s.Scheduled()); {
	case ended && s.Failed > 0:
		return StateFailed
	case ended:
		return StateSucceeded
	case s.Stopped && s.Live > 0:
		return StateStopping
	case s.Stopped:
		return StateStopped
	case s.Idle && s.Scheduled():
		return StateScheduled
	case s.Idle:
		return StateIdle
	case s.Rollout != nil && s.Rollout.Paused:
		return StatePaused
	case s.Rollout != nil && s.Rollout.AwaitsPromotion:
		return StateCanary
	case s.Probation.Failed() && s.Count > 0: // it is not ready for being up between two crashes
		return StateFailing
	case s.Kind == structs.Fleet && s.Rollout == nil && !s.IsAwaiting() && s.isFull():
		return StateReady
	case s.Crashes.InARow >= failingAfter:
		return StateFailing
	case s.Running > 0:
		return StateRunning
	}
	return StatePending
}

// isFull reports whether a fleet has all that it wants. One on every node may have an outdated
// container on a node that is being drained, where it stays to the last and has no successor.
func (s *ApplicationStatus) isFull() bool {
	if s.EveryNode {
		return s.Count > 0 && s.Ready >= s.Count
	}
	return s.Ready >= s.Count && s.Outdated == 0
}

// externalState is for an application that has a master of its own.
func (s *ApplicationStatus) externalState() State {
	o := s.External
	switch verdict := s.Verdict(); {
	case verdict == structs.VerdictFailed:
		return StateFailed
	case verdict == structs.VerdictKilled && s.Live > 0:
		return StateStopping
	case verdict == structs.VerdictKilled:
		return StateStopped
	case verdict != "":
		return StateSucceeded
	case o.Registered || s.Running > 0:
		return StateRunning
	}
	return StatePending
}

// adviseOnRoom says what to set if a rollout can neither place a container nor remove one. A held one may keep its room for ever.
func (s *ApplicationStatus) adviseOnRoom(all ContainerCounts) string {
	if s.Rollout == nil || s.IsAwaiting() || s.Missing == 0 || s.Outdated == 0 || s.Ready+s.Outdated+all.DrainingHeld < s.Live || s.Crashes.RetryAt() != 0 {
		return ""
	}
	unclaimed := max(s.Count-all.ActiveClaimed, 0)
	_, unavailable := s.Update.Pace(unclaimed)
	if unavailable >= unclaimed {
		return ""
	}
	return fmt.Sprintf("; the rollout must keep %d ready, so if outdated containers hold the room, set update { unavailable = %d }", unclaimed-unavailable, unavailable+1)
}

// Definition is an application's Spec as it stands, with its defaults filled in. A count
// that was left out stays so; one that was given follows Scale. The template follows a rollback.
type Definition struct {
	Spec structs.Spec
	// User owns the application.
	User      string
	SpecIndex uint64
}

// PastRevision is one version of what an application's containers are made from.
type PastRevision struct {
	Number int
	// Cause says what made it. Failed is set if it failed its probation, or its rollout missed its deadline or was overtaken before any of it was ready.
	Cause  string
	Failed bool
	// Superseded is set if another revision came while this one was ready, but had not finished its rollout.
	Superseded bool `codec:"superseded,omitempty" json:",omitempty" since:"2,optional"`
	// RollbackTarget marks the one that a rollback goes to unless it is told which.
	RollbackTarget bool `codec:"rollback_target,omitempty" json:",omitempty" since:"2,optional"`
	// Rejected is set if a person has rolled back from it.
	Rejected  bool
	CreatedAt structs.Time
	// Live counts its containers that have not ended.
	Live int
	// Author is the user whose call made it. One that muster made has none.
	Author string `codec:"author,omitempty" json:",omitempty" since:"2,optional"`
}

// Result is how the indexes from First to Last of a job stand. They all stand alike.
type Result struct {
	First, Last int
	// State is pending, running, succeeded or failed.
	State State
	// Failures counts the failed runs of each, and Exit is that of the latest.
	Failures int
	Exit     *structs.Exit `json:",omitempty"`
	// LastFailed is the latest container of these indexes to fail, if its output is still kept.
	LastFailed string `codec:"last_failed,omitempty" json:",omitempty" since:"2,optional"`
}

// Usage is what a container is really using.
//
// Usage is what a container is really using. It is measured on demand, and never stored.
type Usage struct {
	Container, Node string
	// Task names an init, sidecar or cleanup task, and is empty for the program. Limit is what that one may use.
	Task  string            `codec:"task,omitempty" json:",omitempty" since:"2,optional"`
	Limit structs.Resources `codec:"limit,omitempty" json:",omitzero" since:"2,optional"`
	// Used is zero unless Measured. Its CPU is the mean over a moment.
	Used      structs.Resources
	Processes int
	Measured  bool
	// Note says why it was not measured, or which of its limits do not hold.
	Note string `json:",omitempty"`
}

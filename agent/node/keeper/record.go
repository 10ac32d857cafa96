package keeper

import (
	"path"
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/structs"
)

// Launch is all that it takes to start a container.
type Launch struct {
	sandbox.Spec
	// Checks are kept for the agent, which is told of them only once.
	Checks   []structs.Check `codec:"checks,omitempty"`
	Limits   cgroup.Limits   `codec:"limits"`
	LogLimit structs.Bytes   `codec:"log_limit,omitempty"`
	// Game is the first record of a game server. With SDK it gets an endpoint, whose ports replace SDKPlaceholders.
	Game *structs.GameServer `codec:"game,omitempty"`
	SDK  bool                `codec:"sdk,omitempty"`
	// Network is nil for the machine's.
	Network *network.Spec `codec:"network,omitempty" since:"2,optional"`
	// Tasks has the init steps, then the sidecars, and then the cleanup steps.
	Tasks []*TaskLaunch `codec:"tasks,omitempty" since:"2,optional"`
}

// TaskLaunch is all that it takes to start a task. Its Identity is the container's.
type TaskLaunch struct {
	Launch  `codec:"launch"`
	Name    string           `codec:"name"`
	Kind    structs.TaskKind `codec:"kind"`
	Timeout structs.Duration `codec:"timeout,omitempty"`
}

// TaskID stands for a task wherever a store takes a container's ID.
func TaskID(container, task string) string { return path.Join(container, sandbox.TasksName, task) }

// record returns what is kept of a launch.
func (l *Launch) record() Record {
	return Record{
		Identity: l.Identity, Checks: l.Checks, Account: l.Account, Limits: l.Limits, LogLimit: l.LogLimit, Held: l.Held,
		Network: l.Network, StopSignal: l.StopSignal, Volumes: l.Volumes, Inputs: l.Inputs,
	}
}

// Record is what a node knows of one container. It holds no secret: neither
// the command nor the environment.
type Record struct {
	Identity structs.Identity   `codec:"identity"`
	Checks   []structs.Check    `codec:"checks,omitempty"`
	Account  *sandbox.Account   `codec:"account,omitempty"`
	Limits   cgroup.Limits      `codec:"limits"`
	LogLimit structs.Bytes      `codec:"log_limit,omitempty"`
	Held     []string           `codec:"held,omitempty"`
	Cgroup   cgroup.Group       `codec:"cgroup"`
	Process  structs.Process    `codec:"process"`
	Birth    Birth              `codec:"birth"`
	Stop     *structs.StopOrder `codec:"stop,omitempty"`
	EndedAt  structs.Time       `codec:"ended_at,omitempty"`
	// SDK holds the ports of its endpoint, if it has one.
	SDK *sdk.Ports `codec:"sdk,omitempty"`
	// These are as in its Launch.
	Network    *network.Spec    `codec:"network,omitempty" since:"2,optional"`
	StopSignal structs.Signal   `codec:"stop_signal,omitempty" since:"2,optional"`
	Volumes    []sandbox.Volume `codec:"volumes,omitempty" since:"2,optional"`
	Inputs     string           `codec:"inputs,omitempty" since:"2,optional"`
	// Task is set in the record of a task, which only the keeper and TaskRecord see.
	Task string `codec:"task,omitempty" since:"2,optional"`
}

// Birth tells a process from every other that has had its pid.
type Birth struct {
	BootID string `codec:"boot_id,omitempty"`
	// Ticks is the start time, in clock ticks since boot.
	Ticks uint64 `codec:"ticks,omitempty"`
}

// Ended reports whether the container has its exit status.
func (r *Record) Ended() bool { return r.Process.Exit != nil }

// Runs reports whether its program has started, and has not ended.
func (r *Record) Runs() bool {
	return r.Process.StartedAt != 0 && !r.Ended() && !r.Process.IsCleaningUp()
}

// End gives the container its exit status.
func (r *Record) End(code int, message string) {
	r.Process.Exit, r.EndedAt = &structs.Exit{Code: code, Message: message}, structs.TimeOf(time.Now())
}

package keeper

import (
	"time"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/structs"
)

// The exit codes of a program that never ran, as in the shell.
const (
	ExitCannotStart = 126
	ExitNotFound    = 127
)

// Launch is all that it takes to start a container.
type Launch struct {
	Identity structs.Identity `codec:"identity"`
	Argv     []string         `codec:"argv"`
	Env      []string         `codec:"env"`
	// Checks are kept for the agent, which is told of them only once.
	Checks []structs.Check `codec:"checks,omitempty"`
	// Account is nil for the keeper's own.
	Account  *Account      `codec:"account,omitempty"`
	Limits   cgroup.Limits `codec:"limits"`
	LogLimit structs.Bytes `codec:"log_limit,omitempty"`
	Image    *Image        `codec:"image,omitempty"`
	// Held is kept for the agent too. It names what the container needs to stay in the node's content.
	Held []string `codec:"held,omitempty"`
	// Game is the first record of a game server. With SDK it gets an endpoint, whose ports replace SDKPlaceholders.
	Game *structs.GameServer `codec:"game,omitempty"`
	SDK  bool                `codec:"sdk,omitempty"`
}

// ImageHome is where a container that has an image finds its home.
const ImageHome = "/muster"

// Image is the file system that a container has in place of the machine's. Such a launch has an Account.
type Image struct {
	// Runtime is the path of runc or crun.
	Runtime string `codec:"runtime"`
	// Layers lists directories from the top down.
	Layers  []string `codec:"layers,omitempty"`
	WorkDir string   `codec:"work_dir,omitempty"`
	// The source of each of Mounts must be under one of Roots.
	Mounts []structs.Mount `codec:"mounts,omitempty"`
	Roots  structs.Roots   `codec:"roots,omitempty"`
}

// Account is who a container runs as.
type Account struct {
	UID    int   `codec:"uid"`
	GID    int   `codec:"gid"`
	Groups []int `codec:"groups,omitempty"`
	// Name is set if the machine has no such account, so that the container must be shown one.
	Name string `codec:"name,omitempty" since:"2,optional"`
}

// Record is what a node knows of one container. It holds no secret: neither
// the command nor the environment.
type Record struct {
	Identity structs.Identity   `codec:"identity"`
	Checks   []structs.Check    `codec:"checks,omitempty"`
	Account  *Account           `codec:"account,omitempty"`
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
}

// Birth tells a process from every other that has had its pid.
type Birth struct {
	BootID string `codec:"boot_id,omitempty"`
	// Ticks is the start time, in clock ticks since boot.
	Ticks uint64 `codec:"ticks,omitempty"`
}

// Ended reports whether the container has its exit status.
func (r *Record) Ended() bool { return r.Process.Exit != nil }

// End gives the container its exit status.
func (r *Record) End(code int, message string) {
	r.Process.Exit, r.EndedAt = &structs.Exit{Code: code, Message: message}, structs.TimeOf(time.Now())
}

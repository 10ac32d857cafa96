package keeper

import (
	"time"

	"github.com/muster-cluster/muster/agent/cgroup"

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
}

// Account is who a container runs as.
type Account struct {
	UID    int   `codec:"uid"`
	GID    int   `codec:"gid"`
	Groups []int `codec:"groups,omitempty"`
}

// Record is what a node knows of one container. It holds no secret: the command
// and the environment are never written down.
type Record struct {
	Identity structs.Identity   `codec:"identity"`
	Checks   []structs.Check    `codec:"checks,omitempty"`
	Account  *Account           `codec:"account,omitempty"`
	Limits   cgroup.Limits      `codec:"limits"`
	LogLimit structs.Bytes      `codec:"log_limit,omitempty"`
	Cgroup   cgroup.Group       `codec:"cgroup"`
	Process  structs.Process    `codec:"process"`
	Birth    Birth              `codec:"birth"`
	Stop     *structs.StopOrder `codec:"stop,omitempty"`
	EndedAt  structs.Time       `codec:"ended_at,omitempty"`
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

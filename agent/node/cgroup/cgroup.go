// Package cgroup limits, measures and ends a container's processes, with either
// version of Linux's control groups.
//
// It writes only beneath the cgroup that the process was given. A controller that
// cannot be used there is left out, and the rest still work.
package cgroup

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
)

// unified stands for every controller in version 2, which has one directory for all.
const unified = ""

// Limiters are the controllers that enforce Limits.
var Limiters = []string{"cpu", "memory", "pids"}

// Parent is where a process may make containers' cgroups.
type Parent struct {
	// Enforced lists the Limiters that work.
	Enforced []string
	// Trouble says why any other does not.
	Trouble string
	// dirs is keyed by controller.
	dirs map[string]string
}

// Usable reports whether containers get a cgroup at all.
func (p Parent) Usable() bool { return len(p.dirs) > 0 }

// Group is one container's cgroup. The zero value stands for none, and does nothing.
type Group struct {
	// Dirs is keyed by controller.
	Dirs map[string]string `codec:"dirs,omitempty"`
	// RuntimePath names it to an OCI runtime.
	RuntimePath string `codec:"runtime_path,omitempty"`
}

// Limits is what a container may use. A zero is no limit.
type Limits struct {
	// CPU is its weight when cores are contended, and CPULimit its ceiling.
	CPU       structs.MilliCPU `codec:"cpu,omitempty"`
	CPULimit  structs.MilliCPU `codec:"cpu_limit,omitempty"`
	Memory    structs.Bytes    `codec:"memory,omitempty"`
	Processes int              `codec:"processes,omitempty"`
}

// Sample is what a container is using.
type Sample struct {
	// CPUTime is the total since it started, and Throttled how long its cpu_limit has held it back.
	CPUTime, Throttled structs.Duration
	// Memory leaves out cached files that the kernel would drop first.
	Memory    structs.Bytes
	Processes int
}

// Places returns the directories that a process must enter to be in the group.
func (g Group) Places() []string { return slices.Compact(slices.Sorted(maps.Values(g.Dirs))) }

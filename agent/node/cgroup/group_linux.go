package cgroup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fs"
	"github.com/opencontainers/cgroups/fs2"
	"github.com/opencontainers/cgroups/fscommon"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

// The kernel's units and bounds. Times are in microseconds.
const (
	sharesPerCore, minShares, maxShares = 1024, 2, 1 << 18
	weightPerCore, minWeight, maxWeight = 100, 1, 10_000
	cpuPeriod                           = 100_000
)

func (g Group) dir(controller string) string { return cmp.Or(g.Dirs[unified], g.Dirs[controller]) }

// Unified reports whether it is a cgroup of version 2.
func (g Group) Unified() bool { return g.Dirs[unified] != "" }

func (g Group) has(controller, file string) bool {
	return g.dir(controller) != "" && cgroups.PathExists(filepath.Join(g.dir(controller), file))
}

// manager is never asked to Apply, which in version 2 writes to every ancestor.
func (g Group) manager() (cgroups.Manager, error) {
	config := &cgroups.Cgroup{Resources: &cgroups.Resources{SkipDevices: true}}
	if dir, ok := g.Dirs[unified]; ok {
		config.Rootless = true // so that a missing controller does not spoil a sample
		return fs2.NewManager(config, dir)
	}
	if len(g.Dirs) == 0 {
		return nil, errors.New("it has no cgroup")
	}
	return fs.NewManager(config, g.Dirs)
}

// Entrances returns the files to which a process that has one thread writes 0 to enter the group. In
// version 1 it moves just that thread, for which the kernel need not hold up every fork on the machine.
func (g Group) Entrances() []string {
	name := "tasks"
	if g.Unified() {
		name = "cgroup.procs"
	}
	return structs.Each(g.Places(), func(dir string) string { return filepath.Join(dir, name) })
}

// changing is held to make or remove directories, so that no family goes while it gains a member. The kernel
// does one such thing at a time in any case, and there each caller that waited would take a thread.
var changing sync.Mutex

func (g Group) makeDirs() error {
	changing.Lock()
	defer changing.Unlock()
	for _, dir := range g.Dirs {
		if os.Mkdir(dir, 0o755) == nil {
			continue
		} else if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// Create makes the cgroup if it is missing, and sets those of the limits that it has controllers for.
func (g Group) Create(limits Limits) error {
	if err := g.makeDirs(); err != nil {
		return err
	}
	var failure error
	set := func(controller, file string, value int64) (exists bool) {
		err := write(g.dir(controller), file, value)
		if exists = !errors.Is(err, os.ErrNotExist); exists {
			failure = cmp.Or(failure, err)
		}
		return exists
	}
	scaled := func(cpu structs.MilliCPU, perCore int64) int64 { return int64(cpu) * perCore / int64(structs.Core) }
	if limits.CPU > 0 && g.Unified() {
		set("cpu", "cpu.weight", min(max(scaled(limits.CPU, weightPerCore), minWeight), maxWeight))
	} else if limits.CPU > 0 {
		set("cpu", "cpu.shares", min(max(scaled(limits.CPU, sharesPerCore), minShares), maxShares))
	}
	if limits.CPULimit > 0 { // a new cgroup has cpuPeriod already
		set("cpu", g.pick("cpu.cfs_quota_us", "cpu.max"), scaled(limits.CPULimit, cpuPeriod))
	}
	if memory := int64(limits.Memory); memory > 0 && g.Unified() {
		set("memory", "memory.swap.max", 0)
		set("memory", "memory.max", memory)
	} else if memory > 0 {
		// The figure for swap includes memory, so an equal one allows no swap.
		if set("memory", "memory.limit_in_bytes", memory); !set("memory", "memory.memsw.limit_in_bytes", memory) {
			set("memory", "memory.swappiness", 0)
		}
	}
	if limits.Processes > 0 {
		set("pids", "pids.max", int64(limits.Processes))
	}
	return failure
}

// pick returns the name that a file has in the group's version.
func (g Group) pick(inV1, inV2 string) string {
	if g.Unified() {
		return inV2
	}
	return inV1
}

// HasProcesses reports whether any process is in the group.
func (g Group) HasProcesses() bool {
	return slices.ContainsFunc(g.Places(), func(dir string) bool {
		pids, _ := cgroups.GetAllPids(dir) // a group that is gone has none
		return len(pids) > 0
	})
}

// MemoryKills counts its processes that the kernel has killed for want of memory.
func (g Group) MemoryKills() uint64 {
	return read(g.dir("memory"), g.pick("memory.oom_control", "memory.events"), "oom_kill")
}

// RanOutOfMemory reports whether it has met its own limit. If not, its MemoryKills are due
// to a shortage around it: of the machine, or of a cgroup above.
func (g Group) RanOutOfMemory() bool {
	dir := g.dir("memory")
	if g.Unified() {
		times, err := fscommon.GetValueByKey(dir, "memory.events", "oom")
		return err != nil || times > 0
	}
	// Version 1 keeps no such count. The charge that fails is not in the peak, hence the margin.
	peak, peakErr := fscommon.GetCgroupParamUint(dir, "memory.max_usage_in_bytes")
	limit, limitErr := fscommon.GetCgroupParamUint(dir, "memory.limit_in_bytes")
	return peakErr != nil || limitErr != nil || peak >= limit-limit/10
}

// Sample reads what it is using.
func (g Group) Sample() (Sample, error) {
	manager, err := g.manager()
	if err != nil {
		return Sample{}, err
	}
	stats, err := manager.Stats(&cgroups.StatsOptions{Controllers: cgroups.CPU | cgroups.Memory | cgroups.Pids})
	if err != nil {
		return Sample{}, err
	}
	memory := stats.MemoryStats
	return Sample{
		CPUTime:   structs.Duration(stats.CpuStats.CpuUsage.TotalUsage),
		Throttled: structs.Duration(stats.CpuStats.ThrottlingData.ThrottledTime),
		Memory:    structs.Bytes(memory.Usage.Usage - min(memory.Stats["inactive_file"], memory.Usage.Usage)),
		Processes: int(stats.PidsStats.Current),
	}, nil
}

// Destroy kills its processes and removes it, with what a runtime has added, and its family if that is then
// empty. It does not wait, so it fails until the processes are gone; the caller tries again.
func (g Group) Destroy() error {
	if err := g.DestroyOwn(); err != nil || len(g.Dirs) == 0 || g.Unified() {
		return err
	}
	// A runtime makes it in every hierarchy, and not only in those that muster uses.
	var failure error
	for _, own := range ownHierarchies() {
		failure = cmp.Or(failure, removeDir(filepath.Join(own, g.RuntimePath)))
	}
	g.RemoveFamily()
	return failure
}

// DestroyOwn is Destroy for a group that no runtime has had. It leaves the family, for the next member.
func (g Group) DestroyOwn() error {
	if g.remove() == nil {
		return nil
	}
	g.kill()
	return g.remove()
}

func (g Group) kill() {
	if g.has(unified, "cgroup.kill") && cgroups.WriteFile(g.dir(unified), "cgroup.kill", "1") == nil {
		return
	}
	if g.has("pids", "pids.max") {
		_ = cgroups.WriteFile(g.dir("pids"), "pids.max", "0") // without this, forking can only delay the end
	}
	for _, dir := range g.Dirs {
		// A handle is good for one process only. If the number is still listed once
		// the handle is held, no stranger that has inherited the number is hit.
		pids, _ := cgroups.GetAllPids(dir)
		var held []*os.Process
		for _, pid := range pids {
			if process, err := os.FindProcess(pid); err == nil {
				held = append(held, process)
			}
		}
		pids, _ = cgroups.GetAllPids(dir)
		for _, process := range held {
			if slices.Contains(pids, process.Pid) {
				_ = process.Kill() // it may have ended
			}
			_ = process.Release()
		}
	}
}

func (g Group) remove() (failure error) {
	changing.Lock()
	defer changing.Unlock()
	for _, dir := range g.Dirs {
		failure = cmp.Or(failure, removeDir(dir))
	}
	return failure
}

// RemoveFamily removes what version 1 has above the group, unless that has a member. Until it has
// none, a runtime may be about to add one in any hierarchy.
func (g Group) RemoveFamily() {
	if len(g.Dirs) == 0 || g.Unified() {
		return
	}
	changing.Lock()
	defer changing.Unlock()
	for _, dir := range g.Dirs {
		if removeDir(filepath.Dir(dir)) != nil {
			return
		}
	}
	for _, own := range ownHierarchies() {
		_ = removeDir(filepath.Join(own, filepath.Dir(g.RuntimePath))) // the next last member tries again
	}
}

func removeDir(dir string) error {
	if err := unix.Rmdir(dir); err != nil && !errors.Is(err, os.ErrNotExist) {
		return &os.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}

// ownHierarchies lists the process's cgroup in each hierarchy of version 1.
var ownHierarchies = sync.OnceValue(func() (dirs []string) {
	own, _ := cgroups.ParseCgroupFile("/proc/self/cgroup")
	for controller, path := range own {
		if controller == unified {
			dirs = append(dirs, filepath.Join(fs2.UnifiedMountpoint, "unified", path))
		} else if dir, err := cgroups.GetOwnCgroupPath(controller); err == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
})

// Consumed reads its CPU time and its peak of memory. What the kernel does not count is 0.
func (g Group) Consumed() structs.Consumption {
	peak := structs.Bytes(read(g.dir("memory"), g.pick("memory.max_usage_in_bytes", "memory.peak"), ""))
	if g.Unified() {
		return structs.Consumption{CPUTime: structs.Duration(read(g.dir("cpu"), "cpu.stat", "usage_usec") * uint64(time.Microsecond)), PeakMemory: peak}
	}
	return structs.Consumption{CPUTime: structs.Duration(read(g.dir("cpuacct"), "cpuacct.usage", "")), PeakMemory: peak}
}

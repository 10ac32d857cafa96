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

// Create makes the cgroup if it is missing, and sets those of the limits that it has controllers for.
func (g Group) Create(limits Limits) error {
	if len(g.Dirs) == 0 {
		return nil
	}
	for _, dir := range g.Dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	manager, err := g.manager()
	if err != nil {
		return err
	}
	return manager.Set(g.resources(limits))
}

func (g Group) resources(limits Limits) *cgroups.Resources {
	r := &cgroups.Resources{SkipDevices: true}
	scaled := func(cpu structs.MilliCPU, perCore int64) int64 { return int64(cpu) * perCore / int64(structs.Core) }
	if limits.CPU > 0 && g.has("cpu", "cpu.shares") {
		r.CpuShares = uint64(min(max(scaled(limits.CPU, sharesPerCore), minShares), maxShares))
	} else if limits.CPU > 0 && g.has("cpu", "cpu.weight") {
		r.CpuWeight = uint64(min(max(scaled(limits.CPU, weightPerCore), minWeight), maxWeight))
	}
	if limits.CPULimit > 0 && (g.has("cpu", "cpu.cfs_quota_us") || g.has("cpu", "cpu.max")) {
		r.CpuQuota, r.CpuPeriod = scaled(limits.CPULimit, cpuPeriod), cpuPeriod
	}
	// The figure for swap includes memory, so an equal one allows no swap.
	switch memory := int64(limits.Memory); {
	case g.has("memory", "memory.memsw.limit_in_bytes") || g.has("memory", "memory.max"):
		r.Memory, r.MemorySwap = memory, memory
	case g.has("memory", "memory.limit_in_bytes"):
		r.Memory, r.MemorySwappiness = memory, new(uint64(0))
	}
	if limits.Processes > 0 && g.has("pids", "pids.max") {
		r.PidsLimit = new(int64(limits.Processes))
	}
	return r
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
	manager, err := g.manager()
	if err != nil || g.dir("memory") == "" {
		return 0
	}
	kills, _ := manager.OOMKillCount() // 0 if the kernel keeps no count
	return kills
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

// Destroy kills its processes and removes it. It does not wait, so it fails
// until they are gone; the caller tries again.
func (g Group) Destroy() error {
	if len(g.Dirs) == 0 || g.remove() == nil {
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

func (g Group) remove() error {
	if dir, ok := g.Dirs[unified]; ok {
		return removeDir(dir)
	}
	var failure error
	// A runtime makes it in every hierarchy, and not only in those that muster uses.
	for _, own := range ownHierarchies() {
		failure = cmp.Or(failure, removeDir(filepath.Join(own, g.RuntimePath)))
	}
	for _, dir := range g.Dirs {
		failure = cmp.Or(failure, removeDir(dir))
	}
	// The family goes with its last member. Until then, a runtime may be about to add one in any hierarchy.
	for _, dir := range g.Dirs {
		if removeDir(filepath.Dir(dir)) != nil {
			return failure
		}
	}
	for _, own := range ownHierarchies() {
		_ = removeDir(filepath.Join(own, filepath.Dir(g.RuntimePath))) // the next last member tries again
	}
	return failure
}

func removeDir(dir string) error {
	if err := os.Remove(dir); !errors.Is(err, os.ErrNotExist) {
		return err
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
	var cpu, peak uint64 // a failure leaves 0
	if dir := g.Dirs[unified]; dir != "" {
		cpu, _ = fscommon.GetValueByKey(dir, "cpu.stat", "usage_usec")
		cpu *= uint64(time.Microsecond)
		peak, _ = fscommon.GetCgroupParamUint(dir, "memory.peak")
	}
	if dir := g.Dirs["cpuacct"]; dir != "" {
		cpu, _ = fscommon.GetCgroupParamUint(dir, "cpuacct.usage")
	}
	if dir := g.Dirs["memory"]; dir != "" {
		peak, _ = fscommon.GetCgroupParamUint(dir, "memory.max_usage_in_bytes")
	}
	return structs.Consumption{CPUTime: structs.Duration(cpu), PeakMemory: structs.Bytes(peak)}
}

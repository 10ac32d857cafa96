package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/cgroups/fs2"
	"golang.org/x/sys/unix"
)

// agentLeaf holds the agent and its keeper in version 2, where a cgroup cannot
// have both processes and limited children.
const agentLeaf = "muster-agent"

// Find readies the process's own cgroup to have children. In version 2 that may
// move the process into one of them, so an agent calls it before it starts a keeper.
func Find() Parent {
	if cgroups.IsCgroup2UnifiedMode() {
		return findV2()
	}
	p := Parent{dirs: map[string]string{}}
	for _, controller := range append([]string{"cpuacct"}, Limiters...) {
		dir, err := cgroups.GetOwnCgroupPath(controller)
		if err == nil {
			err = checkWritable(dir)
		}
		if err != nil {
			p.Trouble = cmp.Or(p.Trouble, err.Error())
			continue
		}
		if p.dirs[controller] = dir; slices.Contains(Limiters, controller) {
			p.Enforced = append(p.Enforced, controller)
		}
	}
	return p
}

func checkWritable(dir string) error {
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("the agent may not write to its cgroup %s: %w", dir, err)
	}
	return nil
}

func findV2() Parent {
	own, err := cgroups.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return Parent{Trouble: err.Error()}
	}
	dir := strings.TrimSuffix(filepath.Join(fs2.UnifiedMountpoint, own[unified]), "/"+agentLeaf)
	if err := checkWritable(dir); err != nil {
		return Parent{Trouble: err.Error()}
	}
	p := Parent{dirs: map[string]string{unified: dir}}
	if err := vacate(dir); err != nil {
		p.Trouble = err.Error()
		return p
	}
	for _, controller := range Limiters {
		if err := cgroups.WriteFile(dir, "cgroup.subtree_control", "+"+controller); err == nil {
			p.Enforced = append(p.Enforced, controller)
		} else {
			p.Trouble = cmp.Or(p.Trouble, fmt.Sprintf("cgroup %s has not been given the %s controller", dir, controller))
		}
	}
	// Busy containers must not starve the agent. It fails if there is no leaf or no cpu controller.
	_ = cgroups.WriteFile(filepath.Join(dir, agentLeaf), "cpu.weight", "1000")
	return p
}

// vacate moves this process to the leaf. It moves no other, since those are not muster's.
func vacate(dir string) error {
	if isRoot := !cgroups.PathExists(filepath.Join(dir, "cgroup.type")); isRoot {
		return nil
	}
	switch pids, err := cgroups.GetPids(dir); {
	case err != nil || len(pids) == 0:
		return err
	case !slices.Equal(pids, []int{os.Getpid()}):
		return fmt.Errorf("the agent shares cgroup %s with other processes; give it its own, as with `systemd-run --scope -p Delegate=yes`", dir)
	}
	leaf := filepath.Join(dir, agentLeaf)
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return cgroups.WriteCgroupProc(leaf, os.Getpid())
}

// Group names a container's cgroup, and does not make it. family must differ between the keepers of a machine.
func (p Parent) Group(family, id string) Group {
	if dir, ok := p.dirs[unified]; ok {
		dir = filepath.Join(dir, family+"-"+id)
		return Group{Dirs: map[string]string{unified: dir}, RuntimePath: strings.TrimPrefix(dir, fs2.UnifiedMountpoint)}
	}
	// In version 1 the agent has no weight of its own, so the containers share one between them.
	g := Group{Dirs: map[string]string{}, RuntimePath: filepath.Join(family, id)}
	for controller, dir := range p.dirs {
		g.Dirs[controller] = filepath.Join(dir, g.RuntimePath)
	}
	return g
}

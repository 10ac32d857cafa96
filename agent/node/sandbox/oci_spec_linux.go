package sandbox

import (
	"slices"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/muster-cluster/muster/structs"
)

// runtimeSpec describes the container to its runtime. It names no network, so the container stays on the launcher's.
func (o *orders) runtimeSpec(ids idMaps, staged binds, hasInit bool) (*specs.Spec, error) {
	inert := []string{"nosuid", "noexec", "nodev"}
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: inert},
		staged[0],
		{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: append([]string{"ro"}, inert...)},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=64m"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: append([]string{"mode=1777"}, inert...)},
		{Destination: "/dev/mqueue", Type: "mqueue", Source: "mqueue", Options: inert},
	}
	namespaces := []specs.LinuxNamespace{
		{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
	}
	// In version 2, only this makes /sys/fs/cgroup the container's own, where programs look for their limits.
	if o.Cgroup.Unified() {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.CgroupNamespace})
	}
	if ids.uids != nil {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.UserNamespace})
	}
	spec := &specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: stagedRoot}, Hostname: o.Image.Hostname, Process: o.runtimeProcess(hasInit), Mounts: append(mounts, staged[1:]...),
		Linux: &specs.Linux{
			CgroupsPath: o.Cgroup.RuntimePath,
			Resources:   &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
			Namespaces:  namespaces, UIDMappings: ids.uids, GIDMappings: ids.gids,
			MaskedPaths: []string{
				"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
				"/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/asound", "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}
	filter, err := seccomp.GetDefaultProfile(spec) // Docker's, which follows the capabilities
	if err != nil {
		return nil, err
	}
	// Each one takes milliseconds to compile, and kernels come with this one turned off.
	filter.Architectures = slices.DeleteFunc(filter.Architectures, func(arch specs.Arch) bool { return arch == specs.ArchX32 })
	if spec.Linux.Seccomp = filter; o.Image.Devices != nil {
		return spec, addDevices(spec, o.Image.Devices)
	}
	return spec, nil
}

func (o *orders) runtimeProcess(hasInit bool) *specs.Process {
	image, user := o.Image, o.Image.User
	process := &specs.Process{
		Args: o.Argv, Env: o.Env, Cwd: image.WorkDir,
		User: specs.User{UID: uint32(user.UID), GID: uint32(user.GID)},
		Capabilities: &specs.LinuxCapabilities{
			Bounding: image.Capabilities, Effective: image.Capabilities, Permitted: image.Capabilities, Inheritable: image.Ambient, Ambient: image.Ambient,
		},
		// Within a user namespace, a set-uid program such as sudo gives only what is the application's own.
		NoNewPrivileges: o.Account.SubIDs == 0,
	}
	if setTerminal(process, o.Terminal); hasInit {
		process.Args = append([]string{initPath}, o.Argv...)
	}
	// The first group is among the others too, or a set-gid program would shed it.
	groups := slices.DeleteFunc(slices.Clone(user.Groups), func(gid int) bool { return gid == user.GID || gid >= SubIDCount })
	process.User.AdditionalGids = structs.Each(append(groups, user.GID), func(gid int) uint32 { return uint32(gid) })
	return process
}

// setTerminal takes nil for none.
func setTerminal(process *specs.Process, terminal *Terminal) {
	if process.Terminal, process.ConsoleSize = terminal != nil, nil; terminal != nil {
		process.ConsoleSize = &specs.Box{Height: uint(terminal.Rows), Width: uint(terminal.Columns)}
	}
}

package sandbox

import (
	"cmp"
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// rootCapabilities let root in an image own its files, drop to another user and take a low
// port. None reaches the machine's network settings, devices or kernel.
var rootCapabilities = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL", "CAP_NET_BIND_SERVICE", "CAP_SETGID", "CAP_SETPCAP", "CAP_SETUID",
}

// runtimeSpec describes the container to its runtime. It shares the machine's network, and so its name and resolver.
func (o *orders) runtimeSpec() *specs.Spec {
	inert := []string{"nosuid", "noexec", "nodev"}
	process := &specs.Process{
		Args: o.Argv, Env: o.Env, Cwd: cmp.Or(o.Image.WorkDir, imageHome), NoNewPrivileges: true,
		User: specs.User{UID: uint32(o.Account.UID), GID: uint32(o.Account.GID)}, Capabilities: &specs.LinuxCapabilities{},
	}
	if o.Account.UID == 0 {
		process.Capabilities = &specs.LinuxCapabilities{Bounding: rootCapabilities, Effective: rootCapabilities, Permitted: rootCapabilities}
	}
	mounts := []specs.Mount{
		{Destination: "/proc", Type: "proc", Source: "proc", Options: inert},
		{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: append([]string{"ro"}, inert...)},
		{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup", Options: append([]string{"ro"}, inert...)},
		{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"nosuid", "mode=755", "size=64m"}},
		{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620"}},
		{Destination: "/dev/shm", Type: "tmpfs", Source: "shm", Options: append([]string{"mode=1777"}, inert...)},
		bindMount(o.Dir.Home(), imageHome, false),
	}
	for _, path := range []string{"/etc/hosts", "/etc/resolv.conf"} {
		if _, err := os.Stat(path); err == nil {
			mounts = append(mounts, bindMount(path, path, true))
		}
	}
	namespaces := []specs.LinuxNamespace{
		{Type: specs.MountNamespace}, {Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
	}
	// In version 2, only this makes /sys/fs/cgroup the container's own, where programs look for their limits.
	if o.Cgroup.Unified() {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.CgroupNamespace})
	}
	return &specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: rootName}, Process: process, Mounts: mounts,
		Linux: &specs.Linux{
			CgroupsPath: o.Cgroup.RuntimePath,
			Resources:   &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}},
			Namespaces:  namespaces,
			MaskedPaths: []string{
				"/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
				"/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/asound", "/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}
}

func bindMount(source, target string, readOnly bool) specs.Mount {
	options := []string{"bind", "nosuid", "nodev"}
	if readOnly {
		options = append(options, "ro")
	}
	return specs.Mount{Destination: target, Type: "bind", Source: source, Options: options}
}

package sandbox

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/device"
)

// stageDeviceFiles adds the mounts that the container's devices come with. d may be nil.
func (b *binds) stageDeviceFiles(d *device.Edits) error {
	for _, m := range cmp.Or(d, &device.Edits{}).Mounts {
		if m.Type != "" && m.Type != "bind" && m.Type != "none" {
			*b = append(*b, specs.Mount{Destination: m.ContainerPath, Type: m.Type, Source: m.HostPath, Options: m.Options})
		} else if err := b.addPath(m.HostPath, m.ContainerPath, slices.Contains(m.Options, "ro")); err != nil {
			return fmt.Errorf("mount a file of its device: %w; the node's CDI spec may be older than its driver", err)
		}
	}
	return nil
}

// addDevices binds the machine's device files, since a user namespace may make none, and opens the cgroup to just those.
func addDevices(spec *specs.Spec, d *device.Edits) error {
	for _, n := range d.Nodes {
		var stat unix.Stat_t
		source := cmp.Or(n.HostPath, n.Path)
		if err := unix.Stat(source, &stat); err != nil {
			return fmt.Errorf("device %s: %w; the node's CDI spec may be older than its driver", source, err)
		}
		spec.Mounts = append(spec.Mounts, specs.Mount{Destination: n.Path, Type: "bind", Source: source, Options: []string{"bind"}})
		if kind, isDevice := map[uint32]string{unix.S_IFCHR: "c", unix.S_IFBLK: "b"}[stat.Mode&unix.S_IFMT]; isDevice {
			spec.Linux.Resources.Devices = append(spec.Linux.Resources.Devices, specs.LinuxDeviceCgroup{
				Allow: true, Type: kind, Major: new(int64(unix.Major(stat.Rdev))), Minor: new(int64(unix.Minor(stat.Rdev))), Access: cmp.Or(n.Permissions, "rw"),
			})
		}
	}
	spec.Process.User.AdditionalGids, spec.Hooks = append(spec.Process.User.AdditionalGids, d.Groups...), &specs.Hooks{}
	steps := map[string]*[]specs.Hook{
		"prestart": &spec.Hooks.CreateRuntime, "createRuntime": &spec.Hooks.CreateRuntime, "createContainer": &spec.Hooks.CreateContainer,
		"startContainer": &spec.Hooks.StartContainer, "poststart": &spec.Hooks.Poststart,
	}
	for _, h := range d.Hooks {
		step := steps[h.Name]
		if step == nil {
			return fmt.Errorf("the CDI spec of its device has a %.40q hook, which muster cannot run; remove that from the spec", h.Name)
		}
		*step = append(*step, specs.Hook{Path: h.Path, Args: h.Args, Env: h.Env, Timeout: h.Timeout})
	}
	return nil
}

package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

// trial is a sandbox that only stacks an empty layer, as a container's would be.
type trial struct{ oci }

func (trial) launcherArg() string { return "try-user-namespaces" }

func init() {
	launcher.Intercept(trial{}.launcherArg(), func(parent *os.File) error {
		var o orders
		if err := structs.Wire.NewDecoder(bufio.NewReader(parent)).Decode(&o); err != nil {
			return err
		}
		_, err := o.stageRoot(o.Dir.bundle())
		return err
	})
}

// TryUserNamespaces says what keeps images from having user namespaces here, if anything does. It works in a new directory.
func TryUserNamespaces(runtime string, account *Account, dir string) error {
	layer := filepath.Join(dir, "layer")
	defer os.RemoveAll(dir)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(layer, 0o700)); err != nil {
		return nil // a full disk says nothing of the kernel, and is reported as itself
	}
	spec := &Spec{Account: account, Image: &Image{Runtime: runtime, Layers: []string{layer}, User: &Account{}}}
	l, err := fork(trial{}, spec, os.Stdin, os.Stderr, os.Stderr)
	if err != nil {
		return err
	}
	_, failure := l.run(&orders{Spec: *spec, Dir: Dir(dir)})
	l.Close()
	_, _ = syscall.Wait4(l.PID, nil, 0, nil) // it has said all that it has to
	if failure != nil {
		return errors.New(failure.Message)
	}
	return nil
}

// openUserNamespace makes one with these maps, for idmapped mounts. That takes a process, so it starts the runtime and kills it.
func openUserNamespace(maps idMaps, runtime string) (*os.File, error) {
	convert := func(m specs.LinuxIDMapping) syscall.SysProcIDMap {
		return syscall.SysProcIDMap{ContainerID: int(m.ContainerID), HostID: int(m.HostID), Size: int(m.Size)}
	}
	pid, err := syscall.ForkExec(runtime, []string{runtime, "--version"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, UidMappings: structs.Each(maps.uids, convert), GidMappings: structs.Each(maps.gids, convert),
	}})
	if err != nil {
		return nil, fmt.Errorf("make a user namespace: %w; the sysctl user.max_user_namespaces must be above 0, and the machine must have the ids of -subuid-range", err)
	}
	defer func() {
		_ = unix.Kill(pid, unix.SIGKILL)
		_, _ = syscall.Wait4(pid, nil, 0, nil)
	}()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", pid)) // even a zombie has this one
}

// mountIDMapped shows a directory with its owners as a user namespace would have them on the machine, so that nothing is copied.
func mountIDMapped(dir, at string, userNamespace *os.File) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	defer unix.Close(tree)
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(userNamespace.Fd())}); err != nil {
		return os.NewSyscallError("mount_setattr", err)
	}
	return os.NewSyscallError("move_mount", unix.MoveMount(tree, "", unix.AT_FDCWD, at, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

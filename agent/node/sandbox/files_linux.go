package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/proc"
)

// onSpareThread calls f on a thread that ends with it, so f may leave it in another mount namespace.
func onSpareThread(f func() error) error {
	done := make(chan error, 1)
	go func() {
		if runtime.LockOSThread(); unix.Gettid() == os.Getpid() { // the first thread never ends, and /proc/self is its
			defer runtime.UnlockOSThread()
			done <- onSpareThread(f)
			return
		}
		done <- f()
	}()
	return <-done
}

// enterMounts moves a spare thread into a mount namespace.
func enterMounts(namespace *os.File) error {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS))
}

// openLayers stacks layers, from the top down, where only the root that it returns can see them.
func openLayers(layers []string) (root *os.Root, _ error) {
	err := onSpareThread(func() error {
		if err := cmp.Or(os.MkdirAll(stagedRoot, 0o755), launcher.UnshareMounts()); err != nil {
			return err
		}
		dirs, closeAll, err := openAll(append(slices.Clip(layers), stagedRoot)) // it takes at least two, and that one is empty
		defer closeAll()
		if err == nil {
			err = os.NewSyscallError("mount", unix.Mount("overlay", stagedRoot, "overlay", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOSUID, "lowerdir="+strings.Join(dirs, ":")))
		}
		if err == nil {
			root, err = os.OpenRoot(stagedRoot)
		}
		return err
	})
	return root, err
}

// openRunningImage opens a container's root without what is mounted within that.
func openRunningImage(pid int, ticks uint64) (*os.Root, error) {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	defer namespace.Close() //nolint:staticcheck // a nil file takes it
	if err != nil || !proc.IsRunning(pid, ticks) {
		return nil, errors.New("it has just ended; try again")
	}
	var fd int
	err = onSpareThread(func() (err error) {
		if err = enterMounts(namespace); err == nil {
			fd, err = unix.OpenTree(unix.AT_FDCWD, "/", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("open its image: %w", err)
	}
	top := os.NewFile(uintptr(fd), "root")
	defer top.Close()
	var system unix.Statfs_t
	if err := unix.Fstatfs(fd, &system); err != nil || system.Type != unix.OVERLAYFS_SUPER_MAGIC {
		return nil, errors.New("it has mounted something over its image")
	}
	return os.OpenRoot(launcher.PathOf(top))
}

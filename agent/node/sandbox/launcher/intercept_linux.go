package launcher

import (
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Intercept returns unless this process was started as the launcher that arg names. A launcher exits if become
// does not replace it. Its stderr is the container's, so it tells only its parent of a failure.
func Intercept(arg string, become func(parent *os.File) error) {
	if len(os.Args) != 3 || os.Args[2] != arg {
		return
	}
	if _, err := unix.Getsockname(ParentFD); err != nil {
		return // somebody typed that
	}
	runtime.LockOSThread() // mounts and privileges are the thread's, and this one becomes the program
	unix.CloseOnExec(ParentFD)
	parent, status := os.NewFile(ParentFD, "parent"), byte(ExitCannotStart)
	err := become(parent)
	if err == nil {
		os.Exit(0)
	} else if errors.Is(err, ErrNoProgram) {
		status = ExitNotFound
	}
	_, _ = parent.Write(append([]byte{status}, err.Error()...)) // the parent may be gone
	os.Exit(int(status))
}

// Join moves this process into the cgroup that has these directories.
func Join(cgroups []string) error {
	for _, dir := range cgroups {
		if err := os.WriteFile(path.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
			return fmt.Errorf("enter its cgroup: %w", err)
		}
	}
	return nil
}

// UnshareMounts keeps this thread's mounts from the machine, and ends them with its last descendant.
func UnshareMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	return os.NewSyscallError("mount", unix.Mount("", "/", "", keepMounts, ""))
}

// PathOf names an open file, wherever it has been moved.
func PathOf(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }

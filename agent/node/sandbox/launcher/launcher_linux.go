package launcher

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

func init() {
	Intercept(Arg, func(parent *os.File) error {
		var o Orders
		if err := gob.NewDecoder(parent).Decode(&o); err != nil {
			return err
		}
		return o.carryOut()
	})
}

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

func (o *Orders) carryOut() error {
	if o.Terminal != "" {
		if err := TakeTerminal(o.Terminal, o.Account); err != nil {
			return err
		}
	}
	if err := bindAll(o.Binds, o.Home); err != nil {
		return err
	}
	if o.Account != nil && o.Account.Name != "" {
		if err := showAccount(o.Account, o.Home); err != nil {
			return err
		}
	}
	if o.Account != nil {
		if err := revealHome(o.Home, o.Account); err != nil {
			return err
		}
	}
	if err := Join(o.Cgroups); err != nil {
		return err
	}
	if o.Account != nil {
		if err := o.Account.become(); err != nil {
			return err
		}
	}
	if err := os.Chdir(o.WorkDir); err != nil {
		return fmt.Errorf("enter its workdir: %w", err)
	}
	return o.execute()
}

// bindAll mounts for this process alone. It follows no link in the home, which the container may have changed.
func bindAll(binds []Bind, home string) error {
	if len(binds) == 0 {
		return nil
	} else if err := UnshareMounts(); err != nil {
		return fmt.Errorf("a volume needs the right to mount: %w", err)
	}
	for _, b := range binds {
		fd, err := unix.Openat2(unix.AT_FDCWD, path.Join(home, b.InHome), &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err == nil {
			target := os.NewFile(uintptr(fd), b.InHome)
			err = unix.Mount(b.Source, PathOf(target), "", unix.MS_BIND, "")
			target.Close()
		}
		if err != nil {
			return fmt.Errorf("mount its volume at %s: %w", b.InHome, err)
		}
	}
	return nil
}

// TakeTerminal makes a device this session's terminal, and this process's input and output. owner may be nil.
func TakeTerminal(device string, owner *Account) error {
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil && owner != nil {
		err = unix.Fchown(fd, owner.UID, -1)
	}
	if err == nil {
		err = cmp.Or(unix.IoctlSetInt(fd, unix.TIOCSCTTY, 0), unix.Dup3(fd, 0, 0), unix.Dup3(fd, 1, 0), unix.Dup3(fd, 2, 0))
	}
	if err != nil {
		return fmt.Errorf("take its terminal: %w", err)
	}
	return nil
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

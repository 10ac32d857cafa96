package launcher

import (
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

// Join moves this process into the cgroup that has these directories.
func Join(cgroups []string) error {
	for _, dir := range cgroups {
		if err := os.WriteFile(path.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(os.Getpid())), 0); err != nil {
			return fmt.Errorf("enter its cgroup: %w", err)
		}
	}
	return nil
}

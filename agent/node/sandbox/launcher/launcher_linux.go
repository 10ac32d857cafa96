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

const (
	// Arg follows the program's name and one more word in a launcher's arguments.
	Arg = "launch-program"
	// ParentFD is where a launcher finds its connection to the process that started it.
	ParentFD = 3
)

// A launcher that gives up writes one of these bytes and then the reason. They are a shell's statuses.
const (
	cannotStart = 126
	notFound    = 127
)

// Orders are what a launcher waits for, in gob. It is always of its parent's build.
type Orders struct {
	Argv, Env []string
	Home      string
	// Cgroups are the directories of its cgroup.
	Cgroups []string
	// Account is nil if it keeps its parent's.
	Account *Account
}

func init() {
	if len(os.Args) != 3 || os.Args[2] != Arg {
		return
	}
	if _, err := unix.Getsockname(ParentFD); err != nil {
		return // somebody typed that
	}
	Run(func(parent *os.File) error {
		var o Orders
		if err := gob.NewDecoder(parent).Decode(&o); err != nil {
			return err
		}
		return o.carryOut()
	})
}

// Run ends the process, unless become replaces it. Its stderr is the container's, so it tells only its parent why.
func Run(become func(parent *os.File) error) {
	runtime.LockOSThread() // mounts and privileges are the thread's, and this one becomes the program
	unix.CloseOnExec(ParentFD)
	parent, status := os.NewFile(ParentFD, "parent"), byte(cannotStart)
	err := become(parent)
	if errors.Is(err, errNoProgram) {
		status = notFound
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
	if err := os.Chdir(o.Home); err != nil {
		return err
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

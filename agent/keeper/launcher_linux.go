package keeper

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/cgroup"
	"github.com/muster-cluster/muster/structs"
)

// orders is what a launcher waits for. It is always of its parent's build.
type orders struct {
	Launch       *Launch
	Home, Bundle string
	Cgroup       cgroup.Group
	// Guest is set if the container is running already, and this is a command beside it.
	Guest bool
}

func (s Store) ordersFor(launch *Launch, group cgroup.Group) *orders {
	return &orders{Launch: launch, Home: s.Home(launch.Identity.ID), Bundle: s.bundle(launch.Identity.ID), Cgroup: group}
}

// forkLauncher starts a launcher as the leader of a session, and so of a process
// group that it cannot leave. If the connection closes before it has orders, it exits.
func forkLauncher(stdin, stdout, stderr *os.File) (pid int, _ net.Conn, _ error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return 0, nil, err
	}
	defer theirs.Close()
	pid, err = syscall.ForkExec(ownProgram, []string{os.Args[0], Command, launcherArg}, &syscall.ProcAttr{
		Dir: "/", Env: append([]string{"GOMAXPROCS=1", "GOGC=off"}, os.Environ()...),
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd(), theirs.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		conn.Close()
		return 0, nil, fmt.Errorf("start a process: %w", err)
	}
	return pid, conn, nil
}

// give waits until the launcher has become the program or has died, and returns why it gave up, if it did.
func (o *orders) give(conn net.Conn) *structs.Exit {
	defer conn.Close()
	data, err := structs.Wire.Marshal(o)
	if err != nil {
		return exitFor(err)
	}
	_, _ = conn.Write(data) // if it has died, its exit status says so
	data, _ = io.ReadAll(conn)
	var failure structs.Exit
	if structs.Wire.Unmarshal(data, &failure) != nil {
		return nil
	}
	return &failure
}

func exitFor(err error) *structs.Exit {
	if errors.Is(err, errNoProgram) {
		return &structs.Exit{Code: ExitNotFound, Message: err.Error()}
	}
	return &structs.Exit{Code: ExitCannotStart, Message: err.Error()}
}

// runLauncher returns only if it has no orders or cannot carry them out. Its
// stderr is the container's, so it tells only its parent.
func runLauncher() {
	runtime.LockOSThread() // mounts and privileges are the thread's, and this one becomes the program
	unix.CloseOnExec(parentFD)
	parent := os.NewFile(parentFD, "parent")
	var o orders
	if structs.Wire.NewDecoder(bufio.NewReader(parent)).Decode(&o) == nil {
		_ = structs.Wire.NewEncoder(parent).Encode(exitFor(o.carryOut())) // the parent may be gone
	}
}

func (o *orders) carryOut() error {
	if o.Launch.Image != nil {
		return o.runImage()
	}
	account := o.Launch.Account
	if account != nil {
		if err := revealHome(o.Home, account); err != nil {
			return err
		}
	}
	if err := o.Cgroup.Join(); err != nil {
		return fmt.Errorf("enter its cgroup: %w", err)
	}
	if account != nil {
		if err := account.become(); err != nil {
			return err
		}
	}
	if err := os.Chdir(o.Home); err != nil {
		return err
	}
	return execute(o.Launch, o.Home)
}

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// startPoll is how often a runtime is looked at until it has started the program.
const startPoll = 2 * time.Millisecond

// Launcher is a process that waits to become a container's program.
type Launcher struct {
	PID  int
	spec *Spec
	conn net.Conn
}

// Fork starts a launcher as the leader of a session, and so of a process group that it cannot leave.
// It exits if its parent dies before Run. Until then the spec's Argv and Env may change.
func Fork(spec *Spec, stdin, stdout, stderr *os.File) (*Launcher, error) {
	conn, theirs, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	pid, err := syscall.ForkExec(proc.Self, []string{os.Args[0], "keeper", spec.sandbox().launcherArg()}, &syscall.ProcAttr{
		Dir: "/", Env: append([]string{"GOMAXPROCS=1", "GOGC=off"}, os.Environ()...),
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd(), theirs.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("start a process: %w", err)
	}
	return &Launcher{PID: pid, spec: spec, conn: conn}, nil
}

// Cancel has the launcher exit without running anything.
func (l *Launcher) Cancel() { l.conn.Close() }

// Run waits until the program has started or the launcher has died, and returns why it gave up, if it did.
func (l *Launcher) Run(dir Dir, group cgroup.Group) *structs.Exit {
	if failure := l.run(&orders{Spec: *l.spec, Dir: dir, Cgroup: group}); failure != nil {
		return failure
	}
	// The launcher may have become a runtime, which has yet to create the container.
	for !l.spec.sandbox().started(dir) {
		if stat, err := proc.ReadStat(l.PID); err != nil || stat.Dead {
			return l.failure(dir)
		}
		time.Sleep(startPoll)
	}
	return nil
}

// failure returns the reason that a launcher which has died left for not starting the program, if any.
func (l *Launcher) failure(dir Dir) *structs.Exit {
	if message := dir.bundle().lastError(); message != "" && !l.spec.sandbox().started(dir) {
		return &structs.Exit{Code: ExitCannotStart, Message: message}
	}
	return nil
}

func (l *Launcher) run(o *orders) *structs.Exit {
	defer l.conn.Close()
	// If it cannot be reached it has died, and its exit status says so.
	if err := o.sandbox().encode(l.conn, o); err != nil && !errors.As(err, new(*net.OpError)) {
		return &structs.Exit{Code: ExitCannotStart, Message: err.Error()}
	}
	failure, _ := io.ReadAll(l.conn)
	if len(failure) == 0 {
		return nil
	}
	return &structs.Exit{Code: int(failure[0]), Message: string(failure[1:])}
}

// ExitOf translates a process's status as a shell would.
func ExitOf(status syscall.WaitStatus) structs.Exit {
	if !status.Signaled() {
		return structs.Exit{Code: status.ExitStatus()}
	}
	sig := status.Signal()
	return structs.Exit{Code: 128 + int(sig), Message: "ended by " + cmp.Or(unix.SignalName(sig), fmt.Sprintf("signal %d", sig))}
}

package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// Launcher is a process that waits to become a container's program.
type Launcher struct {
	PID  int
	spec *Spec
	conn net.Conn
}

// Fork starts a launcher as the leader of a session, and so of a process group that it cannot leave.
// It exits if its parent dies before Run. Until then the spec's Argv and Env may change.
func Fork(spec *Spec, stdin, stdout, stderr *os.File) (*Launcher, error) {
	return fork(spec.sandbox(), spec, stdin, stdout, stderr)
}

func fork(sandbox Sandbox, spec *Spec, stdin, stdout, stderr *os.File) (*Launcher, error) {
	conn, theirs, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	pid, attr := 0, syscall.ProcAttr{Dir: "/", Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd(), theirs.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true}}
	if sandbox == (process{}) {
		pid = forkSmall(attr)
	}
	if pid == 0 {
		attr.Env = append([]string{"GOMAXPROCS=1", "GOGC=off"}, os.Environ()...)
		pid, err = syscall.ForkExec(proc.Self, []string{os.Args[0], "keeper", sandbox.launcherArg()}, &attr)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("start a process: %w", err)
	}
	return &Launcher{PID: pid, spec: spec, conn: conn}, nil
}

// Close has a launcher exit that is still waiting, for its orders or after a handover.
func (l *Launcher) Close() { l.conn.Close() }

// Run waits until the program has started or the launcher has died, and returns why it gave up, if it did. Otherwise
// it returns the container's first process. If that is not the launcher, it becomes the caller's child upon Close.
func (l *Launcher) Run(dir Dir, group cgroup.Group, privateAddress string) (pid int, _ *structs.Exit) {
	return l.run(&orders{Spec: *l.spec, Dir: dir, Cgroup: group, PrivateAddress: privateAddress})
}

func (l *Launcher) run(o *orders) (pid int, _ *structs.Exit) {
	if o.Image == nil {
		return l.PID, l.runProgram(o)
	}
	data, err := structs.Wire.Marshal(o)
	if err != nil {
		return 0, cannotStart(err)
	}
	switch answer := l.exchange(data); {
	case len(answer) == 0:
		return l.PID, nil
	case answer[0] == launcher.HandedOver:
		pid, _ = strconv.Atoi(string(answer[1:])) // the launcher is of this build
		return pid, nil
	default:
		return 0, &structs.Exit{Code: int(answer[0]), Message: string(answer[1:])}
	}
}

// exchange sends the orders, and returns the answer. If the launcher cannot be reached it has died, and its exit status says so.
func (l *Launcher) exchange(orders []byte) []byte {
	_, _ = l.conn.Write(orders)
	answer, _ := io.ReadAll(l.conn)
	return answer
}

// ExitOf translates a process's status as a shell would.
func ExitOf(status syscall.WaitStatus) structs.Exit {
	if !status.Signaled() {
		return structs.Exit{Code: status.ExitStatus()}
	}
	sig := status.Signal()
	return structs.Exit{Code: 128 + int(sig), Message: "ended by " + cmp.Or(unix.SignalName(sig), fmt.Sprintf("signal %d", sig))}
}

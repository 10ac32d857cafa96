package command

import (
	"syscall"

	"github.com/muster-cluster/muster/internal/proc"
)

// childAttributes give a child a process group, and have it killed if this process is.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// ownGroup keeps a process from the signals that this one's group gets.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// signal reaches the child's group and whatever has left that with the mark. It reports whether anything is left.
func (f family) signal(signal syscall.Signal) bool {
	found := syscall.Kill(-f.leader.Pid, signal) == nil
	if f.mark == 0 || found && signal == 0 {
		return found
	}
	for _, pid := range proc.Marked(f.mark) {
		switch group, err := syscall.Getpgid(pid); {
		case err != nil || group == f.leader.Pid:
		case group == pid && signal == syscall.SIGKILL: // so that what it is starting just now cannot be missed
			found = syscall.Kill(-pid, signal) == nil || found
		default:
			found = syscall.Kill(pid, signal) == nil || found
		}
	}
	return found
}

// boundToParent keeps a child from the terminal's signals, and stops it if this process is killed.
func boundToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

func executable() (string, error) { return proc.Self, nil }

func startMarked(mark uint64, start func() error) error { return proc.StartMarked(mark, start) }

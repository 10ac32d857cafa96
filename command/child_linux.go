package command

import (
	"os"
	"syscall"
)

// childAttributes give a child a process group, and have it killed if this process is.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// ownGroup keeps a process from the signals that this one's group gets.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// signalChild signals a child's group, and reports whether anything is left in it.
func signalChild(p *os.Process, signal syscall.Signal) bool {
	return syscall.Kill(-p.Pid, signal) == nil
}

// boundToParent keeps a child from the terminal's signals, and stops it if this process is killed.
func boundToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

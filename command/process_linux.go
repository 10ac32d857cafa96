package command

import "syscall"

// boundToParent keeps a child from the terminal's signals, and stops it if this process is killed.
func boundToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}

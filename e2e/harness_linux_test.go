package e2e

import "syscall"

const sigStop, sigCont = syscall.SIGSTOP, syscall.SIGCONT

func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func signalGroup(leader int, signal syscall.Signal) error { return syscall.Kill(-leader, signal) }

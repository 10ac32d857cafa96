//go:build !linux

package command

import (
	"os"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return nil }

func ownGroup() *syscall.SysProcAttr { return nil }

// signal reports false if the child has ended. Windows knows only SIGKILL.
func (f family) signal(signal syscall.Signal) bool { return f.leader.Signal(signal) == nil }

func boundToParent() *syscall.SysProcAttr { return nil }

func executable() (string, error) { return os.Executable() }

func startMarked(_ uint64, start func() error) error { return start() }

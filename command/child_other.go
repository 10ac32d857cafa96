//go:build !linux

package command

import (
	"os"
	"syscall"
)

func childAttributes() *syscall.SysProcAttr { return nil }

func ownGroup() *syscall.SysProcAttr { return nil }

// signalChild reports false if the child has ended. Windows knows only SIGKILL.
func signalChild(p *os.Process, signal syscall.Signal) bool { return p.Signal(signal) == nil }

func boundToParent() *syscall.SysProcAttr { return nil }

//go:build !linux

package command

import "syscall"

func boundToParent() *syscall.SysProcAttr { return nil }

//go:build !linux

package harness

import (
	"errors"
	"syscall"
)

const sigStop, sigCont syscall.Signal = 0, 0

func ownProcessGroup() *syscall.SysProcAttr { return nil }

func signalGroup(int, syscall.Signal) error { return errors.ErrUnsupported }

func checkStopped(int) error { return errors.ErrUnsupported }

func removeCgroupsIn(string) {}

func unmountAllIn(string) {}

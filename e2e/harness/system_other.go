//go:build !linux

package harness

import (
	"errors"
	"syscall"
)

const sigStop, SigCont syscall.Signal = 0, 0

func OwnProcessGroup() *syscall.SysProcAttr { return nil }

func SignalGroup(int, syscall.Signal) error { return errors.ErrUnsupported }

func checkStopped(int) error { return errors.ErrUnsupported }

func removeCgroupsIn(string) {}

func unmountAllIn(string) {}

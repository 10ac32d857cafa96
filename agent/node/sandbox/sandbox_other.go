//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"os"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/structs"
)

// Command runs beside a container, which this system cannot have.
type Command struct{}

// Exec fails.
func Exec(*Spec, Dir, cgroup.Group, *os.File, *os.File, *os.File) (*Command, *structs.Exit) {
	return nil, &structs.Exit{Code: ExitCannotStart, Message: "containers run only on Linux"}
}

// Wait has nothing to wait for.
func (*Command) Wait() structs.Exit { return structs.Exit{} }

// HangUp does nothing.
func (*Command) HangUp() {}

// Kill does nothing.
func (*Command) Kill() {}

// DiskUse is 0, since nothing runs here.
func (Dir) DiskUse(context.Context) structs.Bytes { return 0 }

// TryUserNamespaces fails.
func TryUserNamespaces(string, *Account, string) error { return errors.ErrUnsupported }

func (*Spec) ownerHint() string { return "" }

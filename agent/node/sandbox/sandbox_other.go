//go:build !linux

package sandbox

import (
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

// TryUserNamespaces fails.
func TryUserNamespaces(string, *Account, string) error { return errors.ErrUnsupported }

func (*Spec) ownerHint() string { return "" }

// Console is a terminal, which nothing here can get.
type Console struct{}

// OpenConsole fails.
func OpenConsole(*Spec, structs.TerminalSize, bool, string) (*Console, error) {
	return nil, errors.ErrUnsupported
}

// Master fails.
func (*Console) Master() (*os.File, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Console) Close() {}

// SharePipe fails.
func SharePipe(*os.File) (SharedPipe, error) { return SharedPipe{}, errors.ErrUnsupported }

// Resize does nothing.
func Resize(*os.File, structs.TerminalSize) {}

func openLayers([]string) (*os.Root, error) { return nil, errors.ErrUnsupported }

func openRunningImage(int, uint64) (*os.Root, error) { return nil, errors.ErrUnsupported }

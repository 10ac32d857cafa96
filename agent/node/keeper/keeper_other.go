//go:build !linux

package keeper

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"

	"github.com/muster-cluster/muster/structs"
)

// Supported reports whether this system can run containers.
const Supported = false

var errUnsupported = errors.New("containers run only on Linux, not on " + runtime.GOOS + "; start this agent with -work=false")

// Main runs a keeper, which this system cannot.
func Main([]string) error { return errUnsupported }

func dial(Store) (net.Conn, error) { return nil, errUnsupported }

func spawn(Store, bool) (net.Conn, <-chan error, error) { return nil, nil, errUnsupported }

func (*Account) take(string) error { return errUnsupported }

// MayEnter knows of nothing that shuts an account out.
func (*Account) MayEnter(string) bool { return true }

// Guest is a command that runs beside a container, which this system cannot have.
type Guest struct{}

// Exec fails.
func (Store) Exec(Record, *Launch, *os.File, *os.File, *os.File) (*Guest, *structs.Exit) {
	return nil, &structs.Exit{Code: ExitCannotStart, Message: errUnsupported.Error()}
}

// Wait has nothing to wait for.
func (*Guest) Wait() structs.Exit { return structs.Exit{} }

// HangUp does nothing.
func (*Guest) HangUp() {}

// Kill does nothing.
func (*Guest) Kill() {}

// DiskUse is 0, since nothing runs here.
func (Store) DiskUse(context.Context, string) structs.Bytes { return 0 }

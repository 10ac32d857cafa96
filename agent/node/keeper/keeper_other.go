//go:build !linux

package keeper

import (
	"errors"
	"net"
	"os"
	"runtime"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
)

// Supported reports whether this system can run containers.
const Supported = false

var errUnsupported = errors.New("containers run only on Linux, not on " + runtime.GOOS + "; start this agent with -work=false")

// Main runs a keeper, which this system cannot.
func Main([]string) error { return errUnsupported }

func dial(Store) (net.Conn, error) { return nil, errUnsupported }

func spawn(Store, bool) (net.Conn, <-chan error, error) { return nil, nil, errUnsupported }

func chownUnshared(string, *sandbox.Account) error { return errUnsupported }

// Signal has no container to send one to.
func Signal(Record, structs.Signal) error { return errors.ErrUnsupported }

func writeInPlace(string, []byte) bool { return false }

func readLocked(path string) ([]byte, error) { return os.ReadFile(path) }

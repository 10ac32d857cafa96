package keeper

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/structs"
)

// Supported reports whether this system can run containers.
const Supported = true

const (
	// lockPatience lets the previous keeper finish exiting.
	lockPatience = 3 * time.Second
	lockRetry    = 5 * time.Millisecond
	// acceptRetry follows a failure to accept, such as for want of descriptors.
	acceptRetry = 100 * time.Millisecond
)

// Main runs a keeper until it has nothing left to do. Only Attach starts one.
func Main(args []string) error {
	byHand := errors.New("a keeper is started by its agent, not by hand; run `muster agent`")
	ephemeral := len(args) == 2 && args[1] == ephemeralArg
	if len(args) != 1 && !ephemeral {
		return byHand
	}
	if _, err := unix.Getsockname(agentFD); err != nil {
		return byHand
	}
	agent, err := connOf(agentFD)
	if err != nil {
		return err
	}
	defer agent.Close()
	// Whatever descriptors the agent inherited must not reach containers. Kernels before 5.11 refuse.
	_ = unix.CloseRange(agentFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)

	if err = serve(Store{args[0]}, ephemeral, agent); err != nil {
		_ = structs.Wire.NewEncoder(agent).Encode(Update{Refusal: err.Error()}) // the agent may be gone
	}
	return err
}

func serve(store Store, ephemeral bool, agent net.Conn) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(store.path(lockName))
	if _, err := lock.TryLockContext(ctx, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another keeper holds %s; give each agent its own data directory", lock.Path())
	} else if err != nil {
		return err
	}
	defer lock.Close()

	k, err := newKeeper(store, ephemeral)
	if err != nil {
		return err
	}
	if !ephemeral {
		listener, err := listen(store)
		if err != nil {
			return err
		}
		defer os.Remove(store.path(socketName))
		defer listener.Close()
		go k.accept(listener)
	}
	if err := k.takeOver(); err != nil {
		return err
	}
	k.greet(agent)
	return k.run()
}

func (k *keeper) accept(listener net.Listener) {
	for {
		switch conn, err := listener.Accept(); {
		case err == nil:
			k.tasks <- func() { k.greet(conn) }
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptRetry)
		}
	}
}

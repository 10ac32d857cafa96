package keeper

import (
	"context"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster-cluster/muster/internal/proc"
	"github.com/muster-cluster/muster/structs"
)

// Supported reports whether this system can run containers.
const Supported = true

// acceptRetry follows a failure to accept, such as for want of descriptors.
const acceptRetry = 100 * time.Millisecond

// Main runs a keeper until it has nothing left to do. Only this package starts one.
func Main(args []string) error {
	byHand := errors.New("a keeper is started by its agent, not by hand; run `muster agent`")
	ephemeral := len(args) == 3 && args[2] == ephemeralArg
	if len(args) != 2 && !ephemeral {
		return byHand
	}
	if _, err := unix.Getsockname(parentFD); err != nil {
		return byHand
	}
	_ = os.WriteFile("/proc/self/comm", []byte("muster-keeper"), 0) // or ps shows "exe"
	agent, err := proc.ConnOf(parentFD)
	if err != nil {
		return err
	}
	defer agent.Close()
	if err := proc.HideInherited(); err != nil {
		return err
	}

	if err = serve(Store{dir: args[0], build: args[1]}, ephemeral, agent); err != nil {
		_ = structs.Wire.NewEncoder(agent).Encode(Update{Refusal: err.Error()}) // the agent may be gone
	}
	return err
}

func serve(store Store, ephemeral bool, agent net.Conn) error {
	lock, err := store.lock(context.Background())
	if err != nil {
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
		defer os.Remove(store.path(store.socketName()))
		defer listener.Close()
		go k.accept(listener)
	}
	k.admit(agent)
	return k.run()
}

func (k *keeper) accept(listener net.Listener) {
	for {
		switch conn, err := listener.Accept(); {
		case err == nil:
			k.tasks <- func() { k.admit(conn) }
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptRetry)
		}
	}
}

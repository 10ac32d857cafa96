package keeper

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/internal/proc"
)

// parentFD is where a new keeper or launcher finds its first connection. Being born with one,
// it need not be waited for, and cannot miss the death of the process that started it.
const parentFD = launcher.ParentFD

// spawn starts a keeper. The channel yields its end.
func spawn(store Store, ephemeral bool) (net.Conn, <-chan error, error) {
	log, err := os.OpenFile(store.path(logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, nil, err
	}
	defer log.Close()
	conn, theirs, err := proc.SocketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()

	cmd := &exec.Cmd{Path: proc.Self, Args: []string{os.Args[0], Command, store.dir, store.build}}
	if ephemeral {
		cmd.Args = append(cmd.Args, ephemeralArg)
	}
	cmd.Dir, cmd.Stderr, cmd.ExtraFiles = "/", log, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, nil, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }() // it ends with the keeper, which must not linger as a zombie
	return conn, exited, nil
}

func dial(store Store) (net.Conn, error) {
	return proc.AtSocket(store.path(store.socketName()), func(address *net.UnixAddr) (net.Conn, error) { return net.Dial("unix", address.Name) })
}

// listen replaces a dead keeper's socket, so the caller holds the lock.
func listen(store Store) (*net.UnixListener, error) {
	if err := os.Remove(store.path(store.socketName())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := proc.AtSocket(store.path(store.socketName()), func(address *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", address) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false) // the name that it was bound by is no longer valid
	if err := os.Chmod(store.path(store.socketName()), 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

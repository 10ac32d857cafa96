package keeper

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/muster-cluster/muster/agent/node/cgroup"
	"github.com/muster-cluster/muster/agent/node/sandbox/launcher"
	"github.com/muster-cluster/muster/structs"
)

// orders is what a launcher is to do. That of an image needs this package, and is sent them as they are.
type orders struct {
	Launch       *Launch
	Home, Bundle string
	Cgroup       cgroup.Group
	// Guest is set if the container is running already, and this is a command beside it.
	Guest bool
}

func (s Store) ordersFor(launch *Launch, group cgroup.Group) *orders {
	return &orders{Launch: launch, Home: s.Home(launch.Identity.ID), Bundle: s.bundle(launch.Identity.ID), Cgroup: group}
}

// forkLauncher starts a launcher as the leader of a session, and so of a process
// group that it cannot leave. If the connection closes before it has orders, it exits.
func forkLauncher(launch *Launch, stdin, stdout, stderr *os.File) (pid int, _ net.Conn, _ error) {
	kind := launcher.Arg
	if launch.Image != nil {
		kind = imageLauncherArg
	}
	conn, theirs, err := socketPair()
	if err != nil {
		return 0, nil, err
	}
	defer theirs.Close()
	pid, err = syscall.ForkExec(ownProgram, []string{os.Args[0], Command, kind}, &syscall.ProcAttr{
		Dir: "/", Env: append([]string{"GOMAXPROCS=1", "GOGC=off"}, os.Environ()...),
		Files: []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd(), theirs.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		conn.Close()
		return 0, nil, fmt.Errorf("start a process: %w", err)
	}
	return pid, conn, nil
}

// give waits until the launcher has become the program or has died, and returns why it gave up, if it did.
func (o *orders) give(conn net.Conn) *structs.Exit {
	defer conn.Close()
	// If it cannot be reached it has died, and its exit status says so.
	if err := o.send(conn); err != nil && !errors.As(err, new(*net.OpError)) {
		return exitFor(err)
	}
	complaint, _ := io.ReadAll(conn)
	if len(complaint) == 0 {
		return nil
	}
	return &structs.Exit{Code: int(complaint[0]), Message: string(complaint[1:])}
}

func (o *orders) send(conn net.Conn) error {
	if o.Launch.Image != nil {
		data, err := structs.Wire.Marshal(o)
		if err == nil {
			_, err = conn.Write(data)
		}
		return err
	}
	return gob.NewEncoder(conn).Encode(launcher.Orders{
		Argv: o.Launch.Argv, Env: o.Launch.Env, Home: o.Home, Cgroups: o.Cgroup.Places(), Account: (*launcher.Account)(o.Launch.Account),
	})
}

func exitFor(err error) *structs.Exit {
	return &structs.Exit{Code: ExitCannotStart, Message: err.Error()}
}

func launchImage(parent *os.File) error {
	var o orders
	if err := structs.Wire.NewDecoder(bufio.NewReader(parent)).Decode(&o); err != nil {
		return err
	}
	return o.runImage()
}

package network

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const threadsNamespace = "/proc/thread-self/ns/net"

// Network is one container's namespace. A nil one stands for the machine's.
type Network struct {
	spec      *Spec
	namespace *os.File
	// address is invalid until it is connected.
	address netip.Addr
	relay   *relay
}

// Create makes a namespace that has only loopback. That is quick; Host.Connect does the rest.
func Create(spec *Spec) (*Network, error) {
	n := &Network{spec: spec}
	err := onThread(func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }, func() (err error) {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}}); err != nil {
			return fmt.Errorf("bring up its loopback: %w", err)
		}
		n.namespace, err = os.Open(threadsNamespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("make its private network: %w", err)
	}
	return n, nil
}

// Open finds the namespace of a container that another keeper started. Host.Resume follows.
func Open(spec *Spec, pid int) (*Network, error) {
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	return &Network{spec: spec, namespace: namespace}, nil
}

// Within calls f on the network of a process.
func Within(pid int, f func()) error {
	n, err := Open(nil, pid)
	if err != nil {
		return err
	}
	defer n.namespace.Close()
	return n.Do(func() error {
		f()
		return nil
	})
}

// Do calls f within the namespace. The sockets that it opens and the processes that it starts stay there. Its goroutines do not.
func (n *Network) Do(f func() error) error {
	if n == nil {
		return f()
	}
	return onThread(func() error { return enter(n.namespace) }, f)
}

// Address returns the container's own, or "" on the machine's network.
func (n *Network) Address() string {
	if n == nil {
		return ""
	}
	return n.address.String()
}

func enter(namespace *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}

// onThread has move take a thread elsewhere for the length of f. One that cannot come back is never used again.
func onThread(move, f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadsNamespace)
		if err == nil {
			defer home.Close()
			err = move()
		}
		if err != nil {
			runtime.UnlockOSThread()
			done <- err
			return
		}
		err = f()
		stuck := enter(home)
		if stuck == nil {
			runtime.UnlockOSThread()
		}
		done <- errors.Join(err, stuck)
	}()
	return <-done
}

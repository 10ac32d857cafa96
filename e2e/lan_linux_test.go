//go:build root

package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

// namespace is a network namespace without a name, so none outlives the tests.
type namespace struct {
	t    testing.TB
	file *os.File
}

// onOwnThread runs f on a thread that then ends, so that f may move it to another namespace.
func onOwnThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

func newNamespace(t testing.TB) *namespace {
	t.Helper()
	n := &namespace{t: t}
	must(t, onOwnThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			n.file, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	}))
	t.Cleanup(func() { n.file.Close() })
	n.ip("link set lo up")
	return n
}

func (n *namespace) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

// prefix runs a program in the namespace. It suits withPrefix.
func (n *namespace) prefix() []string { return []string{"nsenter", "--net=" + n.path()} }

func (n *namespace) ip(format string, args ...any) {
	n.t.Helper()
	invocation{Prefix: n.prefix(), Binary: "ip"}.ok(n.t, strings.Fields(fmt.Sprintf(format, args...))...)
}

// inside runs f in the namespace. The sockets that it opens stay there.
func (n *namespace) inside(f func() error) error {
	return onOwnThread(func() error {
		if err := unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// transport makes HTTP requests from the namespace, to IP addresses.
func (n *namespace) transport() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = n.inside(func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}}
}

// lan is a bridge in a namespace of its own. Nothing on it can reach this machine's network.
type lan struct {
	*namespace
	hosts int
}

// host is a machine on a lan.
type host struct {
	*namespace
	// Port is its link's name at the bridge: lan.ip("link set %s down", Port) cuts it off.
	Address, Port string
}

func newLAN(t testing.TB) *lan {
	t.Helper()
	l := &lan{namespace: newNamespace(t)}
	l.ip("link add bridge0 up type bridge")
	return l
}

// addHost plugs in a machine. All addresses must be in one /24.
func (l *lan) addHost(address string) *host {
	l.t.Helper()
	l.hosts++
	h := &host{namespace: newNamespace(l.t), Address: address, Port: fmt.Sprintf("port%d", l.hosts)}
	l.ip("link add %s up master bridge0 type veth peer name eth0 netns %s", h.Port, h.path())
	h.ip("address add %s/24 dev eth0", address)
	h.ip("link set eth0 up")
	return h
}

// capture holds every frame that has crossed a lan's links.
type capture struct {
	mu     sync.Mutex
	frames []byte
}

// capture records until the test ends.
func (l *lan) capture() *capture {
	l.t.Helper()
	var fd int
	must(l.t, l.inside(func() (err error) {
		everything := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(everything))
		return err
	}))
	socket, c := os.NewFile(uintptr(fd), "capture"), &capture{}
	var reading sync.WaitGroup
	l.t.Cleanup(func() {
		if stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err != nil || stats.Drops > 0 {
			l.t.Errorf("the capture is not whole: %+v, %v", stats, err)
		}
		socket.Close()
		reading.Wait()
	})
	must(l.t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20))
	reading.Go(func() {
		frame := make([]byte, 1<<17)
		for n, err := socket.Read(frame); err == nil; n, err = socket.Read(frame) {
			c.mu.Lock()
			c.frames = append(c.frames, frame[:n]...)
			c.mu.Unlock()
		}
	})
	return c
}

func (c *capture) shows(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Contains(c.frames, []byte(text))
}

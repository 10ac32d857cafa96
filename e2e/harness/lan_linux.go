package harness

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

// Namespace is a network namespace without a name, so none outlives the tests.
type Namespace struct {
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

func newNamespace(t testing.TB) *Namespace {
	t.Helper()
	n := &Namespace{t: t}
	Must(t, onOwnThread(func() (err error) {
		if err = unix.Unshare(unix.CLONE_NEWNET); err == nil {
			n.file, err = os.Open("/proc/thread-self/ns/net")
		}
		return err
	}))
	t.Cleanup(func() { n.file.Close() })
	n.IP("link set lo up")
	return n
}

func (n *Namespace) Path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.file.Fd()) }

// Prefix runs a program in the namespace. It suits WithPrefix.
func (n *Namespace) Prefix() []string { return []string{"nsenter", "--net=" + n.Path()} }

func (n *Namespace) IP(format string, args ...any) {
	n.t.Helper()
	Invocation{Prefix: n.Prefix(), Binary: "ip"}.OK(n.t, strings.Fields(fmt.Sprintf(format, args...))...)
}

// Inside runs f in the namespace. The sockets that it opens stay there.
func (n *Namespace) Inside(f func() error) error {
	return onOwnThread(func() error {
		if err := unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// Transport makes HTTP requests from the namespace, to IP addresses.
func (n *Namespace) Transport() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = n.Inside(func() (err error) {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
			return err
		})
		return conn, err
	}}
}

// LAN is a bridge in a namespace of its own. Nothing on it can reach this machine's network.
type LAN struct {
	*Namespace
	hosts int
}

// Host is a machine on a lan.
type Host struct {
	*Namespace
	// Port is its link's name at the bridge: lan.ip("link set %s down", Port) cuts it off.
	Address, Port string
}

func NewLAN(t testing.TB) *LAN {
	t.Helper()
	l := &LAN{Namespace: newNamespace(t)}
	l.IP("link add bridge0 up type bridge")
	return l
}

// AddHost plugs in a machine. All addresses must be in one /24.
func (l *LAN) AddHost(address string) *Host {
	l.t.Helper()
	l.hosts++
	h := &Host{Namespace: newNamespace(l.t), Address: address, Port: fmt.Sprintf("port%d", l.hosts)}
	l.IP("link add %s up master bridge0 type veth peer name eth0 netns %s", h.Port, h.Path())
	h.IP("address add %s/24 dev eth0", address)
	h.IP("link set eth0 up")
	return h
}

// Capture holds every frame that has crossed a lan's links.
type Capture struct {
	mu     sync.Mutex
	frames []byte
}

// Capture records until the test ends.
func (l *LAN) Capture() *Capture {
	l.t.Helper()
	var fd int
	Must(l.t, l.Inside(func() (err error) {
		everything := binary.NativeEndian.Uint16([]byte{0, unix.ETH_P_ALL})
		fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, int(everything))
		return err
	}))
	socket, c := os.NewFile(uintptr(fd), "capture"), &Capture{}
	var reading sync.WaitGroup
	l.t.Cleanup(func() {
		if stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err != nil || stats.Drops > 0 {
			l.t.Errorf("the capture is not whole: %+v, %v", stats, err)
		}
		socket.Close()
		reading.Wait()
	})
	Must(l.t, unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 64<<20))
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

func (c *Capture) Shows(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Contains(c.frames, []byte(text))
}

package connlimit

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

const (
	maxConnections = 100_000
	// stallTimeout is how long a peer may leave what it was sent unread.
	stallTimeout = 30 * time.Second
)

// Connections returns how many an agent may keep open. It leaves a quarter of the
// process's descriptors to Raft, checks and files.
func Connections() int { return int(min(maxConnections, descriptors()/4*3)) }

// Watches returns how many reads may be blocked on one front end. It leaves some
// connections to other callers, among them the one whose write would wake the rest.
func Watches() int { return Connections() - Connections()/10 }

// Listen opens a TCP listener. On Linux the kernel ends those of its connections whose
// peers stop reading, so that no write needs a timer.
func Listen(network, address string) (net.Listener, error) {
	return listen(network, address, stallTimeout)
}

func listen(network, address string, stall time.Duration) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) (err error) {
		reached := socket.Control(func(fd uintptr) { err = limitStall(fd, stall) })
		return errors.Join(reached, err)
	}}
	config.SetMultipathTCP(false) // its sockets do not take the option
	return config.Listen(context.Background(), network, address)
}

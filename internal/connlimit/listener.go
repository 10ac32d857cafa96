package connlimit

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

const (
	// firstByteTimeout is how long a new connection may stay silent.
	firstByteTimeout = 10 * time.Second
	// acceptPause follows a failed accept, as when descriptors run out.
	acceptPause = 50 * time.Millisecond
)

// listener passes a connection on only once it has sent something. Until then it costs a small goroutine, and no buffers.
type listener struct {
	net.Listener
	limiter *Limiter
	spoken  chan *Conn
	open    context.Context
	close   context.CancelFunc
}

// Guard returns the connections of a TCP listener that find room. Their clients must be the first to speak.
func (lim *Limiter) Guard(tcp net.Listener) net.Listener {
	l := &listener{Listener: tcp, limiter: lim, spoken: make(chan *Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	go l.admitAll() // it ends when the listener is closed
	return l
}

func (l *listener) admitAll() {
	defer l.close()
	for {
		accepted, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		c := &Conn{Conn: accepted, limiter: l.limiter, from: accepted.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()}
		if l.limiter.admit(c) {
			go l.awaitFirstByte(c) // it ends by its deadline, or with the listener
		} else {
			accepted.Close()
		}
	}
}

func (l *listener) awaitFirstByte(c *Conn) {
	c.first = make([]byte, 1)
	_ = c.SetReadDeadline(time.Now().Add(firstByteTimeout)) // if it is closed, so says the read
	_, err := io.ReadFull(c.Conn, c.first)
	if errors.Join(err, c.SetReadDeadline(time.Time{})) != nil {
		c.Close()
		return
	}
	c.count(0)
	select {
	case l.spoken <- c:
	case <-l.open.Done():
		c.Close()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.spoken:
		return c, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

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

// Package connlimit bounds the connections that listeners let in.
//
// A full limiter closes the connection that is missed least, and not the new one, so that
// no caller can shut another out by holding connections.
package connlimit

import (
	"container/list"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// Beyond maxIdle, idle connections are closed once they have been so for idleAfter. Each has buffers and a goroutine.
	// Those that have had a quick answer get no such time, or their number would be whatever a caller can open in it.
	maxIdle   = 4096
	idleAfter = 500 * time.Millisecond
	// fewIdle connections are spared for idleAfter even at a full limiter, since one may be a newcomer's that is about to be used.
	fewIdle = 8
	// fewKept is more connections than one agent has to another.
	fewKept   = 16
	warnEvery = time.Minute
)

var refused = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "muster_connections_refused_total", Help: "Connections refused or closed because too many were open. door names the listener.",
}, []string{"door"})

// state is what a connection is doing.
type state int

const (
	// silent has sent nothing yet, and idle has no call in progress.
	silent state = iota
	idle
	busy
	// kept is another agent's.
	kept
	states
)

// Limiter is one limit, which several listeners may share.
type Limiter struct {
	name  string
	limit int
	log   *slog.Logger

	mu    sync.Mutex
	open  int
	peers map[netip.Addr]*peer
	// idle holds those of all peers, oldest first.
	idle list.List
	// heavy holds those with more than usualHeaders, oldest first, and headers sums the excess.
	heavy    list.List
	headers  int
	warnedAt time.Time
}

// peer holds the connections from one address by state, each oldest first.
type peer struct {
	open  int
	lists [states]list.List
}

// New returns a limiter that keeps up to limit connections open.
func New(name string, limit int, log *slog.Logger) *Limiter {
	return &Limiter{name: name, limit: limit, log: log, peers: map[netip.Addr]*peer{}}
}

// admit makes room for c, and reports whether it could.
func (lim *Limiter) admit(c *Conn) bool {
	lim.mu.Lock()
	defer lim.mu.Unlock()
	if lim.open >= lim.limit {
		victim := lim.leastMissed()
		if victim == nil {
			lim.warn(c)
			return false
		}
		lim.drop(victim)
	}
	if lim.peers[c.from] == nil {
		lim.peers[c.from] = &peer{}
	}
	c.peer = lim.peers[c.from]
	c.peer.open++
	lim.open++
	lim.list(c, silent)
	return true
}

// leastMissed picks from the address that has most.
func (lim *Limiter) leastMissed() *Conn {
	most := &peer{}
	for _, p := range lim.peers {
		if p.open > most.open {
			most = p
		}
	}
	unused := oldest(&most.lists[silent])
	if other := oldest(&most.lists[idle]); unused == nil || other != nil && other.since.Before(unused.since) {
		unused = other
	}
	switch inUse := oldest(&most.lists[busy]); {
	case unused != nil && (inUse == nil || most.lists[silent].Len()+most.lists[idle].Len() > fewIdle || time.Since(unused.since) > idleAfter):
		return unused
	case inUse != nil:
		return inUse
	case most.open > fewKept:
		return oldest(&most.lists[kept])
	}
	return nil
}

func oldest(conns *list.List) *Conn {
	if first := conns.Front(); first != nil {
		return first.Value.(*Conn)
	}
	return nil
}

// move does nothing to a connection that has been closed.
func (lim *Limiter) move(c *Conn, to state) {
	if c.place == nil || c.state == kept {
		return
	}
	c.wasQuick = c.state == busy && time.Since(c.since) < idleAfter
	lim.unlist(c)
	lim.list(c, to)
	for lim.idle.Len() > maxIdle {
		first := oldest(&lim.idle)
		if c.since.Sub(first.since) <= idleAfter && !first.wasQuick {
			break
		}
		lim.drop(first)
	}
}

func (lim *Limiter) list(c *Conn, in state) {
	if c.state, c.since, c.place = in, time.Now(), c.peer.lists[in].PushBack(c); in == idle {
		c.idlePlace = lim.idle.PushBack(c)
	}
}

func (lim *Limiter) unlist(c *Conn) {
	if c.peer.lists[c.state].Remove(c.place); c.state == idle {
		lim.idle.Remove(c.idlePlace)
	}
	c.place = nil
}

func (lim *Limiter) forget(c *Conn) {
	if c.place == nil {
		return
	}
	lim.unlist(c)
	lim.forgetHeaders(c)
	lim.open--
	if c.peer.open--; c.peer.open == 0 {
		delete(lim.peers, c.from)
	}
}

func (lim *Limiter) drop(c *Conn) {
	lim.warn(c)
	lim.forget(c)
	c.Conn.Close()
}

func (lim *Limiter) warn(c *Conn) {
	refused.WithLabelValues(lim.name).Inc()
	if time.Since(lim.warnedAt) > warnEvery {
		lim.warnedAt = time.Now()
		lim.log.Warn("closing connections, since too many are open", "door", lim.name, "limit", lim.limit, "idle", lim.idle.Len(), "from", c.from)
	}
}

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

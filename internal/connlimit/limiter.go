// Package connlimit bounds the connections that listeners let in.
//
// A full limiter closes the connection that is missed least, and not the new one, so that
// no caller can shut another out by holding connections.
package connlimit

import (
	"container/list"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// Beyond maxIdle, idle connections are closed once they have been so for idleAfter. Each has buffers and a goroutine.
	maxIdle   = 4096
	idleAfter = 500 * time.Millisecond
	// fewIdle connections are spared for idleAfter even at a full limiter, since one may be a newcomer's that is about to be used.
	fewIdle = 8
	// fewKept is more connections than one agent has to another.
	fewKept   = 16
	warnEvery = time.Minute
)

var refused = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "muster_connections_refused_total", Help: "Connections refused or closed because too many were open.",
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
func (d *Limiter) admit(c *Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open >= d.limit {
		victim := d.leastMissed()
		if victim == nil {
			d.warn(c)
			return false
		}
		d.drop(victim)
	}
	if d.peers[c.from] == nil {
		d.peers[c.from] = &peer{}
	}
	c.peer = d.peers[c.from]
	c.peer.open++
	d.open++
	d.list(c, silent)
	return true
}

// leastMissed picks from the address that has most.
func (d *Limiter) leastMissed() *Conn {
	most := &peer{}
	for _, p := range d.peers {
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
func (d *Limiter) move(c *Conn, to state) {
	if c.place == nil || c.state == kept {
		return
	}
	d.unlist(c)
	d.list(c, to)
	for d.idle.Len() > maxIdle && c.since.Sub(oldest(&d.idle).since) > idleAfter {
		d.drop(oldest(&d.idle))
	}
}

func (d *Limiter) list(c *Conn, in state) {
	if c.state, c.since, c.place = in, time.Now(), c.peer.lists[in].PushBack(c); in == idle {
		c.idlePlace = d.idle.PushBack(c)
	}
}

func (d *Limiter) unlist(c *Conn) {
	if c.peer.lists[c.state].Remove(c.place); c.state == idle {
		d.idle.Remove(c.idlePlace)
	}
	c.place = nil
}

func (d *Limiter) forget(c *Conn) {
	if c.place == nil {
		return
	}
	d.unlist(c)
	d.forgetHeaders(c)
	d.open--
	if c.peer.open--; c.peer.open == 0 {
		delete(d.peers, c.from)
	}
}

func (d *Limiter) drop(c *Conn) {
	d.warn(c)
	d.forget(c)
	c.Conn.Close()
}

func (d *Limiter) warn(c *Conn) {
	refused.WithLabelValues(d.name).Inc()
	if time.Since(d.warnedAt) > warnEvery {
		d.warnedAt = time.Now()
		d.log.Warn("closing connections, since too many are open", "door", d.name, "limit", d.limit, "idle", d.idle.Len(), "from", c.from)
	}
}

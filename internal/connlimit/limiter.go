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
	lim.unlist(c)
	lim.list(c, to)
	for lim.idle.Len() > maxIdle && c.since.Sub(oldest(&lim.idle).since) > idleAfter {
		lim.drop(oldest(&lim.idle))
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

// Package peering links the leader with those of other clusters. Over one connection for each peering, which
// the side that used the token makes, both stream their exports and send the claims that spill.
//
// Each side of a peering has a key of its own for it, kept as a secret. So neither learns the other's
// cluster keys, and rotating those changes nothing here.
package peering

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/ca"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	heartbeatInterval = time.Second
	// linkTimeout is how long a connection may be quiet before another is made.
	linkTimeout = 5 * time.Second
	// silenceTimeout is how long a peer may be unheard before its instances turn critical. It outlasts an election there.
	silenceTimeout = 15 * time.Second
)

// Config is what the leader needs beside its term.
type Config struct {
	CA     ca.CA
	Claims *claims.Allocator
}

// Leader keeps the peerings' links for one term.
type Leader struct {
	*consensus.Term
	cfg   Config
	woken dirty.Signal
	keys  keyLocks

	mu sync.Mutex
	// peers is by the peering's ID.
	peers map[string]*peer
}

// peer is what a term knows of one. The Leader's lock guards it.
type peer struct {
	link *link
	// linked is closed and replaced whenever there is a new link.
	linked  chan struct{}
	dialing bool
	problem string
	// heard is when its instances were last known to be current, or on their way.
	heard                        time.Time
	lastPong, lastRead, lastSent time.Time
	roundTrip                    time.Duration
}

// NewLeader returns one that every later change must reach, by Observe.
func NewLeader(term *consensus.Term, cfg Config) *Leader {
	return &Leader{Term: term, cfg: cfg, woken: dirty.NewSignal(), peers: map[string]*peer{}}
}

// update changes or reads what is known of a peer.
func (l *Leader) update(id string, change func(*peer)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.peers[id] == nil {
		l.peers[id] = &peer{linked: make(chan struct{}), heard: time.Now(), problem: "it has not connected to this leader"}
	}
	change(l.peers[id])
}

func (l *Leader) peer(id string) (copied peer) {
	l.update(id, func(p *peer) { copied = *p })
	return copied
}

// Observe tells each link what has changed. It does not block.
func (l *Leader) Observe(changes []fsm.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.peers {
		if p.link != nil {
			p.link.exporter.observe(changes)
		}
	}
}

// Run dials the peers that are this side's to dial, and records which are silent, until the term ends.
func (l *Leader) Run() {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(l.sweepSpills)
	for l.Ctx.Err() == nil {
		changed, done := l.FSM.Watch(fsm.AllPeerings)
		state := l.FSM.State()
		var review <-chan time.Time
		for _, p := range state.PeeringsWithDeleted() {
			review = time.After(heartbeatInterval)
			l.update(p.ID, func(known *peer) {
				if isDialed(p) && !known.dialing {
					known.dialing = true
					running.Go(func() { l.keepLinked(p.ID) })
				}
			})
			l.recordState(p)
		}
		l.mu.Lock()
		maps.DeleteFunc(l.peers, func(id string, p *peer) bool { return l.FSM.State().PeeringByID(id) == nil && p.link == nil })
		l.mu.Unlock()
		select {
		case <-changed:
		case <-l.woken:
		case <-review:
		case <-l.Ctx.Done():
		}
		done()
	}
}

func isDialed(p *structs.Peering) bool {
	return p != nil && p.Dials && (p.Stands() || p.State == structs.PeeringDeleting)
}

func (l *Leader) recordState(p *structs.Peering) {
	state, known := p.State, l.peer(p.ID)
	switch {
	case !p.Stands():
		l.update(p.ID, func(known *peer) { known.heard = time.Now() })
	case time.Since(known.heard) > silenceTimeout:
		state = structs.PeeringFailing
	case known.link != nil && known.link.isCurrent.Load():
		state = structs.PeeringActive
	}
	if state == p.State {
		return
	}
	_, err := consensus.Decide(l.Ctx, l.Term, fsm.ChangePeering, &wire.PeeringChange{ID: p.ID, State: state})
	if l.Failed("record a peer's state", err) {
		return
	}
	if state == structs.PeeringFailing {
		l.Log.Warn("peer is silent, so its instances are critical", "peer", p.Name, "cause", known.problem)
	} else {
		l.Log.Info("peer is active", "peer", p.Name)
	}
}

// keepLinked tries each of the peer's addresses in turn, beginning with the last that answered.
func (l *Leader) keepLinked(id string) {
	const shortestPause, longestPause = 50 * time.Millisecond, time.Second
	defer l.update(id, func(p *peer) { p.dialing = false })
	for turn, pause := 0, time.Duration(0); rpc.Sleep(l.Ctx, pause); {
		p := l.FSM.State().PeeringByID(id)
		if !isDialed(p) {
			return
		}
		address, began := p.Remote.Addresses[turn%len(p.Remote.Addresses)], time.Now()
		key, err := l.keyOf(p)
		var c *conn
		if err == nil {
			c, _, err = l.dial(l.Ctx, address, p, key, nil)
		}
		if err == nil {
			l.runLink(p, c)
		} else {
			turn++
			l.update(id, func(p *peer) { p.problem = err.Error() })
		}
		if pause = min(max(2*pause, shortestPause), longestPause); time.Since(began) > longestPause {
			pause = shortestPause
		}
	}
}

// awaitLink returns nil if there is none by a time.
func (l *Leader) awaitLink(ctx context.Context, id string, until time.Time) *link {
	for {
		known := l.peer(id)
		if known.link != nil || time.Now().After(until) {
			return known.link
		}
		select {
		case <-known.linked:
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
			return nil
		}
	}
}

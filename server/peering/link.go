package peering

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// link is one connection with a peer's leader.
type link struct {
	*Leader
	conn *conn
	// id and name are the peering's, and peerKey what the other side has proved.
	id, name    string
	peerKey     []byte
	trustDomain string
	began       time.Time
	ctx         context.Context
	group       *errgroup.Group
	// ended is closed once nothing of it can write to the log.
	ended    chan struct{}
	exporter *exporter
	calls    calls
	lastCall atomic.Uint64
	// pings holds one that is to be answered. The goroutine that reads never writes, or two full buffers would stall both sides.
	pings chan time.Duration
	// unconfirmed has the stored instances that the peer has yet to list. isCurrent is set once it has listed all.
	unconfirmed map[wire.InstanceKey]bool
	isCurrent   atomic.Bool
	// hasLeftOut is set once the peer has been at its limit, and hasRoom if it has removed some since.
	hasLeftOut, hasRoom bool
}

var errEnded = errors.New("the peering has ended")

// runLink replaces any other link of the peering, and returns when this one has ended.
func (l *Leader) runLink(p *structs.Peering, c *conn) {
	k := &link{
		Leader: l, conn: c, id: p.ID, name: p.Name, peerKey: p.PeerKey, trustDomain: p.Remote.TrustDomain, began: time.Now(), ended: make(chan struct{}),
		exporter: newExporter(), calls: newCalls(), pings: make(chan time.Duration, 1),
	}
	defer close(k.ended)
	k.group, k.ctx = errgroup.WithContext(l.Ctx)
	context.AfterFunc(k.ctx, c.close)
	var old *link
	l.update(p.ID, func(known *peer) {
		close(known.linked)
		old, known.link, known.linked, known.problem, known.lastPong = known.link, k, make(chan struct{}), "", time.Time{}
	})
	if old != nil {
		old.conn.close()
		<-old.ended
	}
	k.unconfirmed = l.FSM.State().ImportKeys(p.Name)
	k.group.Go(k.read)
	k.group.Go(k.export)
	k.group.Go(k.beat)
	err := k.group.Wait()
	l.update(p.ID, func(known *peer) {
		if known.link == k {
			known.link, known.problem = nil, describe(l.Ctx, err)
		}
	})
}

// peering returns nil once the link's key no longer counts.
func (k *link) peering(state *fsm.State) *structs.Peering {
	if p := state.PeeringByID(k.id); p != nil && bytes.Equal(p.PeerKey, k.peerKey) {
		return p
	}
	return nil
}

func (k *link) send(m *message) error {
	err := k.conn.send(m)
	if err != nil {
		k.conn.close()
	} else {
		k.update(k.id, func(p *peer) { p.lastSent = time.Now() })
	}
	return err
}

func (k *link) beat() error {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for m := (&message{Ping: time.Since(k.began)}); ; {
		if err := k.send(m); err != nil {
			return err
		}
		select {
		case <-ticker.C:
			m = &message{Ping: time.Since(k.began)}
		case ping := <-k.pings:
			m = &message{Pong: ping}
		case <-k.ctx.Done():
			return nil
		}
	}
}

// read stores each change before it reads the next, so a peer can send no faster than the log takes.
func (k *link) read() error {
	for {
		m, err := k.conn.receive(maxMessageBytes)
		if err != nil {
			return err
		} else if m.Goodbye {
			return k.part()
		} else if !k.peering(k.FSM.State()).Stands() {
			continue // the goodbye is on its way
		} else if err := k.take(m); err != nil {
			return err
		}
	}
}

// part records that both sides know of the end.
func (k *link) part() error {
	if k.peering(k.FSM.State()) == nil {
		return errEnded
	}
	_, err := consensus.Decide(k.Ctx, k.Term, fsm.ChangePeering, &wire.PeeringChange{ID: k.id, State: structs.PeeringTerminated})
	if err == nil {
		_ = k.send(&message{Goodbye: true}) // if that is lost, the peer says it again
	}
	return cmp.Or(err, errEnded)
}

func (k *link) take(m *message) error {
	if err := cmp.Or(k.takeInfo(m.Info), k.takeExports(m)); err != nil {
		return err
	}
	if m.Ping != 0 {
		select {
		case k.pings <- m.Ping:
		default:
		}
	}
	if m.Call != nil {
		k.serveCall(m.Call)
	}
	if m.Reply != nil {
		k.calls.deliver(m.Reply)
	}
	k.update(k.id, func(p *peer) {
		if p.lastRead = time.Now(); k.isCurrent.Load() || len(m.Put) > 0 {
			p.heard = p.lastRead
		}
		if m.Pong != 0 {
			p.lastPong, p.roundTrip = p.lastRead, max(time.Since(k.began)-m.Pong, 0)
		}
	})
	if m.Complete {
		k.woken.Raise()
	}
	return nil
}

func (k *link) takeInfo(info *structs.PeerInfo) error {
	p := k.peering(k.FSM.State())
	if info == nil || p == nil || reflect.DeepEqual(*info, p.Remote) {
		return nil
	} else if err := info.Validate(); err != nil {
		return err
	} else if p.Dials && len(info.Addresses) == 0 {
		return errors.New("it has named no address")
	}
	_, err := consensus.Decide(k.Ctx, k.Term, fsm.ChangePeering, &wire.PeeringChange{ID: k.id, Remote: info})
	return err
}

// complain shows in the status what the link goes on in spite of.
func (k *link) complain(format string, args ...any) {
	k.update(k.id, func(p *peer) {
		if p.problem == "" {
			p.problem = fmt.Sprintf(format, args...)
			k.Log.Warn("a peering is incomplete", "peer", k.name, "cause", p.problem)
		}
	})
}

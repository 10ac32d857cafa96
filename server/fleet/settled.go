package fleet

import (
	"bytes"

	"github.com/tidwall/btree"

	"github.com/muster-cluster/muster/structs"
)

// Settled holds the containers of a fleet that are well or silent, and of which its master needs only the number until
// some have to go. A plan is the same as if it had been shown them, and costs no more for their being there.
type Settled struct {
	// fleet is as it was when this was made. It is the same, in all that settles a container, for as long as this Suits.
	fleet    *structs.Application
	template *structs.Template
	// current and claimed are available unless they are silent, and stale were ready when last heard of, and are due to be replaced.
	current, claimed, stale group
	// abandoned have been removed, and stay until their silent nodes return or leave. abandonedClaims counts their claims.
	abandoned       group
	abandonedClaims int
	// taken has a 1 at each index that one of them keeps from new containers.
	taken []byte
	room  structs.Room
	// newest is the rollout's Newest that has been counted on, and latest the available one that started last.
	newest structs.Time
	latest *structs.Container
}

// group is in the order of removal.
type group struct {
	*btree.BTreeG[*structs.Container]
	silent int
}

func newGroup() group {
	less := func(a, b *structs.Container) bool { return compareForRemoval(a, b, nil) < 0 }
	return group{BTreeG: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (g *group) inTouch() int { return g.Len() - g.silent }

// NewSettled returns an empty set for a fleet with that template. One whose indexes stay with their data must have none added.
func NewSettled(fleet *structs.Application, template *structs.Template) *Settled {
	return &Settled{fleet: fleet, template: template, current: newGroup(), claimed: newGroup(), stale: newGroup(), abandoned: newGroup()}
}

// Suits reports whether the containers are settled still, now that their fleet is like this.
func (s *Settled) Suits(fleet *structs.Application) bool {
	was := s.fleet
	return was.Revision == fleet.Revision && was.Buffer == fleet.Buffer && was.Pack == fleet.Pack && was.EveryNode == fleet.EveryNode && was.HeldBack() == fleet.HeldBack() &&
		was.Update.Strategy == fleet.Update.Strategy && *was.Update.MinUptime == *fleet.Update.MinUptime &&
		(was.Rollout == nil) == (fleet.Rollout == nil) && (fleet.Rollout == nil || fleet.Rollout.Newest >= s.newest)
}

// Add takes a container if it is settled. It must be Over, or an active one whose node is not being drained.
// It must be removed again before it or its node changes. Of those that are silent and active, a plan must be shown
// the one that fell silent first, and all that are lost.
func (s *Settled) Add(fleet *structs.Application, c *structs.Container, now structs.Time) bool {
	isSilent, recreates := c.SilentSince != 0, fleet.Update.Strategy == structs.Recreate
	switch r := fleet.Rollout; {
	case c.VolumeDir != "" || c.Writes.Exclusive() || isSilent && recreates:
		return false
	case !c.Active():
	case isSilent && fleet.EveryNode || c.AwaitsRestart() || s.keepsIndex(c) && s.nextFree(c.Index) != c.Index:
		return false
	case c.Revision != fleet.Revision:
		if !c.LastReady() || !isSilent && !c.Ready() || c.Claim != nil || fleet.HeldBack() || fleet.Pack || recreates {
			return false
		}
	case isSilent:
	case !c.Ready() || now < provenAt(fleet, c) || r != nil && c.CreatedAt > r.Newest:
		return false
	default:
		if r != nil {
			s.newest = r.Newest
		}
		if s.latest == nil || c.RunningSince > s.latest.RunningSince {
			s.latest = c
		}
	}
	s.groupOf(c).Set(c)
	s.account(c, +1)
	return true
}

// Remove undoes Add, and is given the same record.
func (s *Settled) Remove(c *structs.Container) {
	s.groupOf(c).Delete(c)
	s.account(c, -1)
}

func (s *Settled) groupOf(c *structs.Container) *group {
	switch {
	case !c.Active():
		return &s.abandoned
	case c.Revision != s.fleet.Revision:
		return &s.stale
	case c.Claim != nil:
		return &s.claimed
	}
	return &s.current
}

func (s *Settled) account(c *structs.Container, sign int) {
	if c.SilentSince != 0 {
		s.groupOf(c).silent += sign
	}
	s.abandonedClaims += sign * structs.CountClaims(containers{c}).Draining
	if s.keepsIndex(c) {
		s.taken = append(s.taken, make([]byte, max(c.Index+1-len(s.taken), 0))...)
		s.taken[c.Index] = byte(max(sign, 0))
	}
	if b := s.fleet.Buffer; b != nil {
		room := b.RoomOf(s.template, containers{c})
		s.room.Spare, s.room.Used = s.room.Spare+int64(sign)*room.Spare, s.room.Used+int64(sign)*room.Used
	}
}

func (s *Settled) keepsIndex(c *structs.Container) bool {
	return c.Active() && c.Revision == s.fleet.Revision || s.fleet.ReplacesInPlace(c)
}

// nextFree returns the first index, from that one on, which none of them keeps.
func (s *Settled) nextFree(index int) int {
	if index >= len(s.taken) {
		return index
	} else if n := bytes.IndexByte(s.taken[index:], 0); n >= 0 {
		return index + n
	}
	return len(s.taken)
}

// Available counts those of the current revision whose nodes are in touch.
func (s *Settled) Available() int { return s.current.inTouch() + s.claimed.inTouch() }

func (s *Settled) active() int { return s.current.Len() + s.claimed.Len() + s.stale.Len() }

// Outdated counts those that are due to be replaced.
func (s *Settled) Outdated() int { return s.stale.Len() }

// RoomWith returns the room that the fleet's buffer follows, in these and its other live containers.
func (s *Settled) RoomWith(others []*structs.Container) structs.Room {
	room := s.fleet.Buffer.RoomOf(s.template, others)
	room.Spare, room.Used = room.Spare+s.room.Spare, room.Used+s.room.Used
	return room
}

// RecoversAt is the fleet's, for these and its other live containers. The one that started last
// stands for all of these, and still does if it has been removed, which can only make the time later.
func (s *Settled) RecoversAt(fleet *structs.Application, others []*structs.Container) structs.Time {
	if s.Available() == 0 {
		return fleet.RecoversAt(others)
	}
	rest := *fleet
	rest.Count -= s.Available() - 1
	return rest.RecoversAt(append(containers{s.latest}, others...))
}

// unseen is what a plan has not looked at of one group of the settled.
type unseen struct {
	group          *group
	count, inTouch int
}

func allOf(g *group) unseen { return unseen{g, g.Len(), g.inTouch()} }

// reveal returns those among which are the first n to be removed. A plan calls it once for a group.
func (p *planning) reveal(u *unseen, n int) (first containers) {
	if p.fleet.Pack && n > 0 { // its order depends on the others
		n = u.count
	}
	u.group.Scan(func(c *structs.Container) bool {
		if len(first) < n {
			first = append(first, c)
		}
		return len(first) < n
	})
	u.count -= len(first)
	u.inTouch -= countIf(first, func(c *structs.Container) bool { return c.SilentSince == 0 })
	return first
}

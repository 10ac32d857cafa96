package fsm

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllPeerings is the topic of every peering.
var AllPeerings = Topic{kindList, "peerings"}

var (
	peerings = newTable("peerings", func(p *structs.Peering) string { return p.ID }, func(tx *tx, _ *structs.Peering) {
		tx.touch(AllPeerings)
	}).from(structs.Format2)
	peeringsByName = peerings.by(func(p *structs.Peering) string {
		if p.State == structs.PeeringDeleting {
			return ""
		}
		return p.Name
	})
)

// Peering returns the named one, or nil.
func (s *State) Peering(name string) *structs.Peering { return peeringsByName.get(s, name) }

// PeeringByID finds a deleted one too, until its peer has been told.
func (s *State) PeeringByID(id string) *structs.Peering { return peerings.get(s, id) }

// Peerings returns those that have a name, in its order.
func (s *State) Peerings() []*structs.Peering { return peeringsByName.list(s, "") }

// PeeringsWithDeleted returns all.
func (s *State) PeeringsWithDeleted() []*structs.Peering { return peerings.list(s, "") }

// PeerDatacenters covers the peerings that stand.
func (s *State) PeerDatacenters() wire.PeerDatacenters {
	found := wire.PeerDatacenters{}
	for p := range peeringsByName.scan(s, "") {
		if p.Stands() {
			found[p.Name] = p.Remote.Datacenter
		}
	}
	return found
}

// TrustWithPeers is Trust for a proxy.
func (s *State) TrustWithPeers() wire.Trust {
	trust := s.Trust()
	for p := range peeringsByName.scan(s, "") {
		if p.Stands() {
			trust.Peers = append(trust.Peers, wire.PeerTrust{Name: p.Name, TrustDomain: p.Remote.TrustDomain, Roots: p.Remote.Roots})
		}
	}
	return trust
}

// putPeering stores a peering and all that follows from it.
func putPeering(tx *tx, p *structs.Peering) {
	before := cmp.Or(tx.PeeringByID(p.ID), &structs.Peering{})
	if !peerings.put(tx, p) {
		return
	}
	if before.Stands() != p.Stands() || p.Stands() && !slices.Equal(before.Remote.Roots, p.Remote.Roots) {
		tx.touch(AllRoots)
	}
	if before.Stands() && !p.Stands() {
		for _, row := range imports.list(tx.State, under(p.Name)) {
			imports.remove(tx, row)
		}
	} else if (before.State == structs.PeeringFailing) != (p.State == structs.PeeringFailing) || before.Remote.Datacenter != p.Remote.Datacenter {
		for row := range imports.scan(tx.State, under(p.Name)) {
			touchImport(tx, row)
		}
	}
}

func removePeering(tx *tx, p *structs.Peering) {
	peerings.remove(tx, p)
	secrets.remove(tx, tx.Secret(p.KeyName()))
}

// CheckPeer refuses a cluster that cannot be this peering's. Each has one identity in the mesh, and a spilled key stays with the one that was asked.
func (s *State) CheckPeer(p *structs.Peering, trustDomain string) error {
	if trustDomain == s.Trust().TrustDomain {
		return structs.Errorf(structs.Invalid, "a cluster cannot peer with itself; use the token in the other cluster")
	} else if known := s.PeeringByID(p.ID); known != nil && cmp.Or(known.Remote.TrustDomain, trustDomain) != trustDomain {
		return structs.Errorf(structs.Conflict, "peering %q is with another cluster; delete it first, or pick another name", p.Name)
	}
	for other := range peeringsByName.scan(s, "") {
		if other.ID != p.ID && other.Stands() && other.Remote.TrustDomain == trustDomain {
			return structs.Errorf(structs.Conflict, "the two clusters are peered already, under the name %q; use that, or delete it first", other.Name)
		}
	}
	return nil
}

// CheckPeering refuses one that cannot be saved.
func (s *State) CheckPeering(p *structs.Peering) error {
	switch before := s.Peering(p.Name); {
	case before != nil && before.ID != p.ID, before == nil && s.PeeringByID(p.ID) != nil:
		return structs.Errorf(structs.Conflict, "peering %q has been made or deleted meanwhile; try again", p.Name)
	case before != nil && before.Dials && !p.Dials:
		return structs.Errorf(structs.Conflict, "peering %q was established here, so its tokens come from the other cluster; generate one there, or delete it", p.Name)
	case before != nil && !before.Dials && p.Dials:
		return structs.Errorf(structs.Conflict, "the token of peering %q was generated here; establish it in the other cluster, or delete it", p.Name)
	case before == nil && len(s.Peerings()) >= structs.MaxPeerings:
		return structs.Errorf(structs.Conflict, "the cluster has %d peerings, which is the limit; delete some", structs.MaxPeerings)
	case p.Dials:
		return s.CheckPeer(p, p.Remote.TrustDomain)
	}
	return nil
}

// SavePeering gives a peering a new token, or records that it has used the peer's. One that stands goes on meanwhile.
var SavePeering = newCommand(160, "save a peering", structs.Format2, func(tx *tx, in *wire.PeeringSaving) (structs.None, error) {
	p := &in.Peering
	if err := tx.CheckPeering(p); err != nil {
		return structs.None{}, err
	}
	before := cmp.Or(tx.Peering(p.Name), &structs.Peering{})
	if !p.Dials {
		p.PeerID, p.PeerKey, p.Remote, p.Expires = before.PeerID, before.PeerKey, before.Remote, tx.now.Add(structs.PeeringTokenLife)
	}
	switch {
	case before.Stands():
		p.State = before.State
	case p.Dials:
		p.State = structs.PeeringEstablishing
	default:
		p.State, p.PeerKey = structs.PeeringPending, nil
	}
	putPeering(tx, p)
	in.Key.Name, in.Key.UpdatedAt = p.KeyName(), tx.now
	secrets.put(tx, &in.Key)
	return structs.None{}, nil
})

// ErrUsedToken is for any token that is not the one in force.
var ErrUsedToken = structs.Errorf(structs.Conflict, "the token has been used, replaced or deleted, or has expired; generate another")

// AcceptPeer uses up a token.
var AcceptPeer = newCommand(161, "accept a peer", structs.Format2, func(tx *tx, in *wire.PeeringAcceptance) (structs.None, error) {
	p := peerings.edit(tx, in.ID)
	if p == nil || len(p.TokenHash) == 0 || !bytes.Equal(p.TokenHash, in.TokenHash) || tx.now > p.Expires {
		return structs.None{}, ErrUsedToken
	} else if err := tx.CheckPeer(p, in.Remote.TrustDomain); err != nil {
		return structs.None{}, structs.Errorf(structs.Conflict, "in the cluster that made the token, %v", err)
	} else if !p.Stands() {
		p.State = structs.PeeringEstablishing
	}
	p.PeerID, p.PeerKey, p.Remote, p.TokenHash, p.Expires = in.PeerID, in.PeerKey, in.Remote, nil, 0
	putPeering(tx, p)
	return structs.None{}, nil
})

// ChangePeering records what a link has shown. A deleted peering goes once it is said to be terminated.
var ChangePeering = newCommand(162, "note a peer's state", structs.Format2, func(tx *tx, in *wire.PeeringChange) (structs.None, error) {
	switch p := peerings.edit(tx, in.ID); {
	case p != nil && p.State == structs.PeeringDeleting && in.State == structs.PeeringTerminated:
		removePeering(tx, tx.PeeringByID(in.ID))
	case !p.Stands():
	case in.Remote != nil && in.Remote.TrustDomain != p.Remote.TrustDomain:
		return structs.None{}, structs.Errorf(structs.Conflict, "peer %q has another trust domain than before; delete the peering, and make it again", p.Name)
	default:
		p.State, p.Remote = cmp.Or(in.State, p.State), *cmp.Or(in.Remote, &p.Remote)
		putPeering(tx, p)
	}
	return structs.None{}, nil
})

// keepDeleted is how long a peer can be cut off and still learn of a deletion.
const keepDeleted = 7 * 24 * structs.Hour

// DeletePeering ends all access at once. Deleting what is absent fails.
var DeletePeering = newCommand(163, "delete a peering", structs.Format2, func(tx *tx, in *structs.Named) (structs.None, error) {
	p := tx.Peering(in.Name)
	if p == nil {
		return structs.None{}, structs.NoSuchPeering(in.Name)
	}
	deleted := *p
	deleted.State, deleted.TokenHash, deleted.Expires = structs.PeeringDeleting, nil, tx.now.Add(keepDeleted)
	if putPeering(tx, &deleted); !p.Stands() || peerings.size(tx.State) > 2*structs.MaxPeerings {
		removePeering(tx, &deleted)
	}
	return structs.None{}, nil
})

// keepPeerings carries over a restore what the peers know too: the peerings, what they export, and the keys that have spilled.
func keepPeerings(tx *tx, present *State) {
	for _, p := range tx.PeeringsWithDeleted() {
		removePeering(tx, p)
	}
	for _, p := range present.PeeringsWithDeleted() {
		peerings.change(tx, nil, p)
		secrets.put(tx, new(*present.Secret(p.KeyName())))
	}
	keepRows(tx, present, imports)
	keepRows(tx, present, spills)
}

func keepRows[T any](tx *tx, present *State, t *table[T]) {
	for _, row := range t.list(tx.State, "") {
		t.remove(tx, row)
	}
	for row := range t.scan(present, "") {
		t.change(tx, nil, row)
	}
}

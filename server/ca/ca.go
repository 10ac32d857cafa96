// Package ca is the authority of the mesh. It has no loop: its first root is made, and the others are looked after, when one is needed.
package ca

import (
	"context"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/secrets"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// A root lasts rootLife, and is replaced rootMargin before its end.
const rootLife, rootMargin = 10 * 365 * 24 * time.Hour, 365 * 24 * time.Hour

// CA is that of one server. Its calls work only on the leader.
type CA struct {
	*consensus.Node
	Sealer     secrets.Sealer
	Datacenter string
}

// Maintain leaves an active root that is far from its end, and none that has no leaf left.
func (ca CA) Maintain(ctx context.Context) (err error) {
	state, now := ca.FSM.State(), ca.Now()
	if active := state.Trust().Active(); active.NotAfter < now.Add(structs.Duration(rootMargin)) {
		if _, err = ca.Rotate(ctx, fsm.Header{}, false); ca.FSM.State().Trust().Active().ID != active.ID {
			err = nil // another call may have come first
		}
	} else if len(state.OutlivedRoots(now)) > 0 {
		_, err = consensus.Propose(ctx, ca.Node, fsm.DropOutlivedRoots, fsm.Header{}, &structs.None{})
	}
	return err
}

func (ca CA) open(state *fsm.State) (spiffe.Authority, error) {
	key, err := ca.Sealer.Open(state, structs.CAKeyName)
	if err != nil {
		return spiffe.Authority{}, structs.Errorf(structs.Conflict, "the key of the mesh's root cannot be read; `muster mesh rotate -drop-old` makes another")
	}
	return spiffe.OpenAuthority(state.Trust().Active().Certificate, string(key))
}

// Rotate has the old root vouch for a new one, unless it is to be dropped. So a peer that knows only the old accepts the new one's leaves.
func (ca CA) Rotate(ctx context.Context, header fsm.Header, dropOld bool) (*structs.CARoot, error) {
	state := ca.FSM.State()
	trust := state.Trust()
	certificate, key, err := spiffe.NewAuthority(trust.TrustDomain, ca.Now().Std(), rootLife)
	if err != nil {
		return nil, err
	}
	parsed, _ := spiffe.ParseCertificate(certificate) // it has just been made
	change := &wire.RootChange{Replaces: trust.Active().ID, Key: ca.Sealer.Seal(state, structs.CAKeyName, []byte(key)), Root: structs.CARoot{
		ID: spiffe.Hex(parsed.SubjectKeyId), Name: parsed.Subject.CommonName, TrustDomain: trust.TrustDomain, Certificate: certificate,
		NotBefore: structs.TimeOf(parsed.NotBefore), NotAfter: structs.TimeOf(parsed.NotAfter),
	}}
	if change.Replaces != "" && !dropOld {
		old, err := ca.open(state)
		if err == nil {
			change.Root.CrossSigned, err = old.CrossSign(parsed)
		}
		if err != nil {
			return nil, err
		}
	}
	return consensus.Propose(ctx, ca.Node, fsm.ChangeRoot, header, change)
}

// Sign returns a leaf whose chain leads to each root that is in trust.
func (ca CA) Sign(ctx context.Context, q *wire.LeafRequest) (leaf wire.Leaf, _ error) {
	if err := ca.Maintain(ctx); err != nil {
		return leaf, err
	}
	state := ca.FSM.State()
	authority, err := ca.open(state)
	if err != nil {
		return leaf, err
	}
	trust := state.Trust()
	leaf.RootID, leaf.Index = trust.Active().ID, state.Index()
	id := spiffe.ID{TrustDomain: trust.TrustDomain, Datacenter: ca.Datacenter, Service: q.Service}
	if leaf.Chain, err = authority.SignLeaf(id, q.PublicKey, ca.Now().Std(), wire.LeafLife); err != nil {
		return leaf, structs.Errorf(structs.Invalid, "that key cannot be signed: %v", err)
	}
	for _, root := range slices.Backward(trust.Roots[1:]) {
		leaf.Chain += root.CrossSigned
	}
	return leaf, nil
}

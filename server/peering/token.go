package peering

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// token is all that it takes to reach a cluster, know it, and be let in once.
type token struct {
	PeeringID string
	PublicKey ed25519.PublicKey
	Secret    []byte
	Addresses []string
	// TrustDomain lets its user refuse the cluster before the token is used up.
	TrustDomain string
}

// tokenText finds one in quotes, or in the JSON of a reply.
var tokenText = regexp.MustCompile(`eyJ[A-Za-z0-9+/]+=*`)

func parseToken(text string) (t token, _ error) {
	data, err := base64.StdEncoding.DecodeString(tokenText.FindString(strings.Join(strings.Fields(text), ""))) // mail and terminals break long lines
	if err != nil || json.Unmarshal(data, &t) != nil || !structs.IsUUID(t.PeeringID) || len(t.PublicKey) != ed25519.PublicKeySize || len(t.Secret) == 0 || len(t.Addresses) == 0 {
		return t, structs.Errorf(structs.Invalid, "that is not a whole peering token of muster's; give what `muster peering generate-token` printed in the other cluster")
	}
	return t, structs.ValidatePeerAddresses(t.Addresses)
}

func hashOf(secret []byte) []byte {
	sum := sha256.Sum256(secret)
	return sum[:]
}

func (l *Leader) keyOf(p *structs.Peering) (ed25519.PrivateKey, error) {
	seed, err := l.cfg.CA.Sealer.Open(l.FSM.State(), p.KeyName())
	if err != nil || len(seed) != ed25519.SeedSize {
		return nil, structs.Errorf(structs.Conflict, "the key of peering %q cannot be read; delete the peering, and make it again", p.Name)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

// draft returns the record that a request asks for. One that exists keeps its ID and its key, and if it stands the settings that the request leaves out.
func (l *Leader) draft(ctx context.Context, q *wire.PeeringRequest) (p *structs.Peering, key ed25519.PrivateKey, err error) {
	if err := l.cfg.CA.Maintain(ctx); err != nil { // the peer is told of the mesh's root
		return nil, nil, err
	}
	p = &structs.Peering{ID: uuid.NewString(), Name: q.Name, Meta: q.Meta, ExternalAddresses: q.ExternalAddresses}
	if before := l.FSM.State().Peering(q.Name); before != nil {
		if p.ID = before.ID; p.Meta == nil && before.Stands() {
			p.Meta = before.Meta
		}
		if len(p.ExternalAddresses) == 0 && before.Stands() {
			p.ExternalAddresses = before.ExternalAddresses
		}
		key, err = l.keyOf(p)
	} else {
		_, key, err = ed25519.GenerateKey(nil)
	}
	return p, key, err
}

func (l *Leader) save(ctx context.Context, p *structs.Peering, key ed25519.PrivateKey) error {
	saving := &wire.PeeringSaving{Peering: *p, Key: l.cfg.CA.Sealer.Seal(l.FSM.State(), p.KeyName(), key.Seed())}
	_, err := consensus.Decide(ctx, l.Term, fsm.SavePeering, saving)
	return err
}

// GenerateToken makes the named peering, if there is none, and ends any earlier token of it.
func (l *Leader) GenerateToken(ctx context.Context, q *wire.PeeringRequest) (string, error) {
	p, key, err := l.draft(ctx, q)
	if err != nil {
		return "", err
	}
	own := l.infoFor(l.FSM.State(), p)
	t := token{PeeringID: p.ID, PublicKey: key.Public().(ed25519.PublicKey), Secret: []byte(rand.Text()), Addresses: own.Addresses, TrustDomain: own.TrustDomain}
	p.TokenHash = hashOf(t.Secret)
	data, err := json.Marshal(t)
	if err = cmp.Or(err, l.save(ctx, p, key)); err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(data), nil
}

// Establish uses a token. It succeeds only if the other cluster has accepted it, and then waits a while for that one's exports.
func (l *Leader) Establish(ctx context.Context, q *wire.PeeringRequest) (structs.None, error) {
	t, err := parseToken(q.Token)
	if err != nil {
		return structs.None{}, err
	}
	p, key, err := l.draft(ctx, q)
	if err != nil {
		return structs.None{}, err
	}
	p.Dials, p.PeerID, p.PeerKey, p.Remote.TrustDomain = true, t.PeeringID, t.PublicKey, t.TrustDomain
	if err := l.FSM.State().CheckPeering(p); err != nil { // before the token is used up
		return structs.None{}, err
	}
	if p.Remote, err = l.redeem(ctx, t, p, key); err == nil {
		err = l.save(ctx, p, key)
	}
	if err == nil {
		l.awaitActive(ctx, p.ID)
	}
	return structs.None{}, err
}

func (l *Leader) redeem(ctx context.Context, t token, p *structs.Peering, key ed25519.PrivateKey) (structs.PeerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, wire.EstablishTimeout/2)
	defer cancel()
	var failures []string
	for _, address := range t.Addresses {
		c, theirs, err := l.dial(ctx, address, p, key, t.Secret)
		if before := l.FSM.State().Peering(p.Name); structs.CodeOf(err) == structs.Conflict && before.Stands() && before.PeerID == t.PeeringID {
			if again, info, refused := l.dial(ctx, address, p, key, nil); refused == nil { // it is this very peering that has used the token
				c, theirs, err = again, info, nil
			}
		}
		if err == nil {
			c.close()
			return theirs, nil
		} else if structs.CodeOf(err) != structs.Internal {
			return theirs, err
		}
		failures = append(failures, err.Error())
	}
	return structs.PeerInfo{}, structs.Errorf(structs.Conflict, "no server of the other cluster has accepted the token (%s). "+
		"If they are reached at other addresses, generate it with -server-external-addresses; or generate it here, and establish there", strings.Join(failures, "; "))
}

func (l *Leader) awaitActive(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, 2*linkTimeout)
	defer cancel()
	for ctx.Err() == nil {
		changed, done := l.FSM.Watch(fsm.AllPeerings)
		if p := l.FSM.State().PeeringByID(id); !p.Stands() || p.State == structs.PeeringActive {
			cancel()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		done()
	}
}

// infoFor returns what a peer is to know of this cluster.
func (l *Leader) infoFor(state *fsm.State, p *structs.Peering) structs.PeerInfo {
	trust := state.Trust()
	info := structs.PeerInfo{
		Datacenter: l.cfg.CA.Datacenter, TrustDomain: trust.TrustDomain, Addresses: p.ExternalAddresses,
		Roots: structs.Each(trust.Roots, func(root *structs.CARoot) string { return root.Certificate }),
	}
	if p.Stands() {
		info.Fleets = state.FleetsOpenTo(p.Name)
	}
	if servers := state.Servers(); !p.Dials && len(info.Addresses) == 0 {
		info.Addresses = structs.Each(servers[:min(len(servers), structs.MaxPeerAddresses)], (*structs.Member).ServerAddress)
	}
	return info
}

package gossip

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

const (
	// keysTag lists the generations that a member holds, and proofTag shows that it holds the server key.
	keysTag  = "keys"
	proofTag = "proof"
	// spreadTimeout is how long the news that others have reloaded may take to arrive.
	spreadTimeout = 5 * time.Second
	namesInError  = 5
)

// ownTags returns this agent's tags.
func (p *Pool) ownTags() map[string]string {
	tags := tagsOf(p.cfg.Self, p.cfg.Version)
	if ring := p.ring.Load(); ring != nil {
		if tags[keysTag] = strings.Join(ring.IDs(), ","); p.cfg.Self.Server != nil && ring.IsServer() {
			address := netip.MustParseAddr(p.cfg.Self.Address).AsSlice()
			tags[proofTag] = base64.RawStdEncoding.EncodeToString(ring.Vouch(claimOf(serf.Member{Name: p.cfg.Self.Name, Addr: address, Tags: tags})))
		}
	}
	return tags
}

// claimOf is all that a server says of itself, so that its proof fits no other member.
func claimOf(m serf.Member) string {
	claim := fmt.Appendf(nil, "%q %s", m.Name, m.Addr)
	for _, tag := range slices.Sorted(maps.Keys(m.Tags)) {
		if tag != proofTag {
			claim = fmt.Appendf(claim, " %q=%q", tag, m.Tags[tag])
		}
	}
	return string(claim)
}

// members returns serf's members. One that claims to be a server without proof is shown as a client.
func (p *Pool) members() []serf.Member {
	members, ring := p.serf.Members(), p.ring.Load()
	for i, m := range members {
		if ring == nil || m.Tags["role"] != roleServer {
			continue
		}
		if proof, err := base64.RawStdEncoding.DecodeString(m.Tags[proofTag]); err != nil || !ring.Vouched(claimOf(m), proof) {
			members[i].Tags = maps.Clone(m.Tags)
			members[i].Tags["role"] = roleClient
		}
	}
	return members
}

// hideKeyring keeps the keys from serf, which would list or replace them at any
// member's request. memberlist goes on with the configuration that it was given.
func hideKeyring(conf *serf.Config) {
	withoutKeys := *conf.MemberlistConfig
	withoutKeys.Keyring = nil
	conf.MemberlistConfig = &withoutKeys
}

func newKeyring(ring *keys.Ring) (*memberlist.Keyring, error) {
	all := ring.GossipKeys()
	return memberlist.NewKeyring(all, all[0])
}

// CheckKeys refuses keys that would cut this agent off from a live member.
func (p *Pool) CheckKeys(ctx context.Context, ring *keys.Ring) error {
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	for {
		changed := p.Changed()
		var behind []string
		for _, m := range p.Details() {
			held := strings.Split(m.Tags[keysTag], ",")
			if m.Status == serf.StatusAlive && m.Name != p.cfg.Self.Name && p.ring.Load().Understands(held) && !ring.Understands(held) {
				behind = append(behind, m.Name)
			}
		}
		if len(behind) == 0 {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return structs.Errorf(structs.Conflict, "these keys would cut this agent off from %s, such as %s; "+
				"finish the previous step of the rotation everywhere first, or restart this agent to go on regardless",
				structs.Plural(len(behind), "live node"), strings.Join(behind[:min(len(behind), namesInError)], ", "))
		}
	}
}

// UseKeys changes the keys of a pool that has some, and tells the others.
func (p *Pool) UseKeys(ring *keys.Ring) error {
	wanted := ring.GossipKeys()
	for _, key := range wanted {
		if err := p.keyring.AddKey(key); err != nil {
			return err
		}
	}
	if err := p.keyring.UseKey(wanted[0]); err != nil {
		return err
	}
	for _, key := range slices.Backward(slices.Clone(p.keyring.GetKeys())) {
		if !slices.ContainsFunc(wanted, func(w []byte) bool { return bytes.Equal(w, key) }) {
			if err := p.keyring.RemoveKey(key); err != nil {
				return err
			}
		}
	}
	p.ring.Store(ring)
	if err := p.serf.SetTags(p.ownTags()); err != nil {
		p.log.Warn("the news of this agent's keys is slow to spread", "error", err)
	}
	return nil
}

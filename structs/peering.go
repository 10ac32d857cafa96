package structs

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"
)

// Limits of peering.
const (
	MaxPeerings      = 128
	MaxPeerAddresses = 32
	// MaxImports and MaxImportBytes bound what is kept of one peer's instances, and MaxExportBytes each of those.
	MaxImports     = 100_000
	MaxImportBytes = 128 << 20
	MaxExportBytes = 32 << 10
	// MaxSpills bounds the keys that are on record for one peer, in each direction.
	MaxSpills = 500_000
	// MaxExportedServices bounds the entries of the list, and the fleets that one peer is told of.
	MaxExportedServices = 4096
	// PeeringTokenLife is how long a token can go unused.
	PeeringTokenLife = 72 * Hour
)

// AnyPeer stands for every peer, in an export.
const AnyPeer = "*"

// PeeringState has Consul's words.
type PeeringState string

// The states of a peering.
const (
	// PeeringPending has a token that nobody has used.
	PeeringPending PeeringState = "PENDING"
	// PeeringEstablishing has yet to get all of the peer's exports.
	PeeringEstablishing PeeringState = "ESTABLISHING"
	PeeringActive       PeeringState = "ACTIVE"
	// PeeringFailing is with a peer that has been silent.
	PeeringFailing PeeringState = "FAILING"
	// PeeringTerminated has been deleted by the peer.
	PeeringTerminated PeeringState = "TERMINATED"
	// PeeringDeleting has lost its name, and is kept only to tell the peer.
	PeeringDeleting PeeringState = "DELETING"
)

// Peering is this cluster's side of its relation with another.
type Peering struct {
	ID    string            `codec:"id"`
	Name  string            `codec:"name"`
	Meta  map[string]string `codec:"meta,omitempty"`
	State PeeringState      `codec:"state"`
	// Dials is set on the side that has used the token. Only that makes connections.
	Dials bool `codec:"dials,omitempty"`
	// PeerID is that of the peer's own record, and PeerKey the public key by which it is known.
	PeerID  string `codec:"peer_id,omitempty"`
	PeerKey []byte `codec:"peer_key,omitempty"`
	// TokenHash is that of the secret in the token, until it is used.
	TokenHash []byte `codec:"token_hash,omitempty"`
	// ExternalAddresses are where the peer reaches this cluster, if not at its servers' own.
	ExternalAddresses []string `codec:"external_addresses,omitempty"`
	Remote            PeerInfo `codec:"remote"`
	// Expires is when the token does, or when a deleted one is forgotten.
	Expires Time `codec:"expires,omitempty"`
	RaftIndex
}

// PeerInfo is what a cluster tells a peer of itself.
type PeerInfo struct {
	Datacenter string   `codec:"dc,omitempty"`
	Addresses  []string `codec:"addresses,omitempty"`
	// TrustDomain and Roots, in PEM, are its mesh's. The first also tells clusters apart.
	TrustDomain string   `codec:"trust_domain,omitempty"`
	Roots       []string `codec:"roots,omitempty"`
	// Fleets are those that take this peer's claims.
	Fleets []string `codec:"fleets,omitempty"`
}

var trustDomain = regexp.MustCompile(`^[a-z0-9.-]{1,128}$`)

// Validate bounds it.
func (i *PeerInfo) Validate() error {
	const maxRoots, maxRootBytes = 16, 8 << 10
	if len(i.Roots) > maxRoots || slices.ContainsFunc(i.Roots, func(root string) bool { return len(root) > maxRootBytes }) ||
		len(i.Fleets) > MaxExportedServices || slices.ContainsFunc(i.Fleets, func(name string) bool { return !dnsLabel.MatchString(name) }) {
		return Errorf(TooLarge, "a peer may have %d roots, and open %d fleets", maxRoots, MaxExportedServices)
	}
	if !trustDomain.MatchString(i.TrustDomain) {
		return Errorf(Invalid, "%.100q is not a trust domain", i.TrustDomain)
	}
	return cmp.Or(ValidateName("datacenter", i.Datacenter), ValidatePeerAddresses(i.Addresses))
}

// Stands reports whether the peer is known, and neither side has deleted the peering.
func (p *Peering) Stands() bool {
	return p != nil && (p.State == PeeringEstablishing || p.State == PeeringActive || p.State == PeeringFailing)
}

// KeyName is that of the secret which has its private key.
func (p *Peering) KeyName() string { return ".peering/" + p.ID }

// ValidatePeerName checks that a name can be a label in DNS.
func ValidatePeerName(name string) error {
	if !dnsLabel.MatchString(name) {
		return Errorf(Invalid, "%.100q cannot name a peer; %s", name, labelRule)
	}
	return nil
}

// ValidatePeerAddresses checks those of a cluster's server ports.
func ValidatePeerAddresses(addresses []string) error {
	if len(addresses) > MaxPeerAddresses {
		return Errorf(Invalid, "there are %d addresses; the limit is %d", len(addresses), MaxPeerAddresses)
	}
	for _, address := range addresses {
		if host, port, err := net.SplitHostPort(address); err != nil || port == "" || strings.Trim(port, "0123456789") != "" || ValidateName("host", host) != nil {
			return Errorf(Invalid, "%.100q is not an address; give HOST:PORT, with the servers' port, which is 8300 by default", address)
		}
	}
	return nil
}

// NoSuchPeering is the error for a name that is not in use.
func NoSuchPeering(name string) error {
	return Errorf(NotFound, "Peering not found for %.100q; `muster peering list` lists them", name)
}

// validatePeers checks a setting that lists peers.
func validatePeers(at FieldPath, names []string, anyWillDo bool) error {
	if len(names) > MaxPeerings {
		return at.Refuse("it names %d peers; the limit is %d", len(names), MaxPeerings)
	}
	for i, name := range names {
		if err := ValidatePeerName(name); err != nil && (name != AnyPeer || !anyWillDo) {
			return at.Refuse("%v", err)
		} else if slices.Contains(names[:i], name) {
			return at.Refuse("it names %q twice; remove one", name)
		}
	}
	return nil
}

// NamesPeer reports whether a list of peers covers this one.
func NamesPeer(names []string, peer string) bool {
	return slices.Contains(names, peer) || slices.Contains(names, AnyPeer)
}

func (s *Spec) validateExports() error {
	if len(s.ExportTo)+len(s.ClaimsFrom) > 0 && s.Kind != Fleet {
		return FieldPath{"kind"}.Refuse("only a fleet takes export_to and claims_from; remove them, or make this a fleet")
	}
	return cmp.Or(validatePeers(FieldPath{"export_to"}, s.ExportTo, true), validatePeers(FieldPath{"claims_from"}, s.ClaimsFrom, true))
}

const peerPrefix = "peer:"

// ServiceOfPeer names a peer's service as intentions do: "peer:PEER/SERVICE". No service here can have such a name.
func ServiceOfPeer(peer, service string) string { return peerPrefix + peer + "/" + service }

// SplitPeer undoes ServiceOfPeer. The peer is "" for a service of this cluster.
func SplitPeer(name string) (peer, service string) {
	if rest, isPeers := strings.CutPrefix(name, peerPrefix); isPeers {
		if peer, service, isPair := strings.Cut(rest, "/"); isPair && peer != "" {
			return peer, service
		}
	}
	return "", name
}

// ExportedServices is Consul's entry of that kind.
type ExportedServices struct {
	Services []ExportedService `codec:"services,omitempty"`
	Meta     map[string]string `codec:"meta,omitempty"`
	RaftIndex
}

// ExportedService is a service, or "*" for all, with the peers that get it.
type ExportedService struct {
	Name  string   `codec:"name"`
	Peers []string `codec:"peers"`
}

// Normalize folds the names, and checks the result.
func (e *ExportedServices) Normalize() error {
	if len(e.Services) > MaxExportedServices {
		return Errorf(Invalid, `there are %d services; the limit is %d, and the name "*" exports all`, len(e.Services), MaxExportedServices)
	}
	for i := range e.Services {
		s := &e.Services[i]
		if s.Name = Fold(s.Name); len(s.Peers) == 0 {
			return Errorf(Invalid, "service %.100q must have at least one consumer; name a Peer, or remove it", s.Name)
		} else if s.Name == ServerService {
			return Errorf(Invalid, "service %q is the servers, and cannot be exported", s.Name)
		} else if err := cmp.Or(validateIntentionName("service", s.Name), validatePeers(FieldPath{s.Name, "Consumers"}, s.Peers, true)); err != nil {
			return err
		}
	}
	return ValidateMeta("meta", e.Meta)
}

// Spill keeps a claim's key from any container of this cluster. The cluster that was asked has one while a
// peer may hold a claim for the key. A peer has one, under the attempt's name, once it has refused for certain.
type Spill struct {
	Key       string `codec:"key"`
	PeeringID string `codec:"peering_id"`
	// Attempt is what the peer knows the request by. It is empty on the peer's own record.
	Attempt string   `codec:"attempt,omitempty"`
	Peer    string   `codec:"peer,omitempty"`
	TTL     Duration `codec:"ttl,omitempty"`
	RaftIndex
}

// Fleet returns the one that the request named, or "".
func (s *Spill) Fleet() string {
	if fleet, _, found := strings.Cut(s.Key, "/"); found && s.Attempt != "" {
		return fleet
	}
	return ""
}

// peerCalls begins the name of each request of a peer's.
const peerCalls = "peer/"

// PeerCall stands where an agent would name a request that has no key, so that no caller here can name it.
// It has the peer's trust domain, which outlasts a peering that is deleted and made again.
func PeerCall(trustDomain, attempt string) string { return peerCalls + trustDomain + "/" + attempt }

// PeerDomains returns the trust domain of each peer that has a part in the claim. c may be nil.
func (c *Claim) PeerDomains() (domains []string) {
	if c == nil {
		return nil
	}
	for _, key := range c.Keys {
		rest, isPeers := strings.CutPrefix(key, ":"+peerCalls)
		if domain, _, _ := strings.Cut(rest, "/"); isPeers && !slices.Contains(domains, domain) {
			domains = append(domains, domain)
		}
	}
	return domains
}

// ValidateSpill checks the peers that a claim names.
func ValidateSpill(peers []string) error { return validatePeers(FieldPath{"Spill"}, peers, false) }

// SpilledClaimID is the ID by which a caller knows a claim that a peer has met.
func SpilledClaimID(peer, id string) string { return peer + ":" + id }

// SplitClaimID undoes SpilledClaimID. The peer is "" for a claim of this cluster.
func SplitClaimID(claimID string) (peer, id string) {
	if peer, id, isSpilled := strings.Cut(claimID, ":"); isSpilled {
		return peer, id
	}
	return "", claimID
}

// ClaimedFleet returns the fleet that a claim's ID is for.
func ClaimedFleet(claimID string) string {
	_, id := SplitClaimID(claimID)
	return id[:max(0, strings.LastIndexByte(id, '-'))]
}

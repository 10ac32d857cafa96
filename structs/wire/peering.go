package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// EstablishTimeout is how long it may take to use a token.
const EstablishTimeout = 40 * time.Second

// SpillTimeout is how much longer than another a claim may take if it can spill.
const SpillTimeout = 30 * time.Second

// PeeringRequest asks for a token, or with one for the peering that it stands for.
type PeeringRequest struct {
	Name string `codec:"name"`
	// Meta, if nil, stays as it is.
	Meta              map[string]string `codec:"meta"`
	ExternalAddresses []string          `codec:"external_addresses,omitempty"`
	Token             string            `codec:"token,omitempty"`
}

// Normalize checks the request.
func (r *PeeringRequest) Normalize() error {
	return cmp.Or(structs.ValidatePeerName(r.Name), structs.ValidateMeta("peering meta", r.Meta), structs.ValidatePeerAddresses(r.ExternalAddresses))
}

// PeeringSaving stores a peering that has a new token, or has used one. Key is its own, sealed.
type PeeringSaving struct {
	Peering structs.Peering `codec:"peering"`
	Key     structs.Secret  `codec:"key"`
}

// PeeringAcceptance uses up a token, for the holder of a key.
type PeeringAcceptance struct {
	ID        string           `codec:"id"`
	TokenHash []byte           `codec:"token_hash"`
	PeerID    string           `codec:"peer_id"`
	PeerKey   []byte           `codec:"peer_key"`
	Remote    structs.PeerInfo `codec:"remote"`
}

// PeeringChange is what the leader has learnt of a peer. Either field may be unset.
type PeeringChange struct {
	ID     string               `codec:"id"`
	State  structs.PeeringState `codec:"state,omitempty"`
	Remote *structs.PeerInfo    `codec:"remote,omitempty"`
}

// ExportsSaving replaces the entry, or with a nil one deletes it.
type ExportsSaving struct {
	Entry *structs.ExportedServices `codec:"entry,omitempty"`
	// Expect, if set, must be its ModifyIndex, or 0 for one that does not exist.
	Expect *uint64 `codec:"expect,omitempty"`
}

// Normalize checks the entry.
func (s *ExportsSaving) Normalize() error {
	if s.Entry == nil {
		return nil
	}
	return s.Entry.Normalize()
}

// InstanceKey names an instance. Node is folded.
type InstanceKey struct {
	Node string `codec:"node"`
	ID   string `codec:"id"`
}

// Export is an instance as a peer gets it. Its checks, whose output may be private, are summed up.
type Export struct {
	Node    structs.Node        `codec:"node"`
	Service structs.NodeService `codec:"service"`
	Status  structs.Health      `codec:"status"`
	// Target is set if an upstream can lead to it.
	Target *Target `codec:"target,omitempty"`
}

// Key names it.
func (e *Export) Key() InstanceKey { return InstanceKey{structs.Fold(e.Node.Node), e.Service.ID} }

// Normalize holds what a peer has sent to the rules of a registration.
func (e *Export) Normalize() error {
	e.Service.Node, e.Node.RaftIndex, e.Service.RaftIndex = e.Node.Node, structs.RaftIndex{}, structs.RaftIndex{}
	if !slices.Contains([]structs.Health{structs.Passing, structs.Warning}, e.Status) {
		e.Status = structs.Critical
	}
	if t := e.Target; t != nil && (len(t.Ports) == 0 || t.Standing < TargetPassing || t.Standing > TargetDraining) {
		e.Target = nil
	}
	if bytes := structs.Weigh(e); bytes > structs.MaxExportBytes {
		return structs.Errorf(structs.TooLarge, "instance %.100q takes %d bytes; the limit is %d", e.Service.ID, bytes, structs.MaxExportBytes)
	}
	return cmp.Or(e.Node.Normalize(), e.Service.Normalize())
}

// Imports are changes of a peer's exports.
type Imports struct {
	PeeringID string        `codec:"peering_id,omitempty"`
	Put       []Export      `codec:"put,omitempty"`
	Removed   []InstanceKey `codec:"removed,omitempty"`
}

// NodeQuery names a node, of this cluster or of a peer.
type NodeQuery struct {
	Name string `codec:"name"`
	Peer string `codec:"peer,omitempty" since:"2"`
}

// PeerTrust is what it takes to know a peer's services by their certificates.
type PeerTrust struct {
	Name        string   `codec:"name"`
	TrustDomain string   `codec:"trust_domain"`
	Roots       []string `codec:"roots"`
}

// PeerDatacenters has the datacenter of each peer, by the peer's name.
type PeerDatacenters map[string]string

// Find returns the peer in a datacenter.
func (d PeerDatacenters) Find(datacenter string) (string, error) {
	var found []string
	for peer, theirs := range d {
		if structs.Fold(theirs) == structs.Fold(datacenter) {
			found = append(found, peer)
		}
	}
	switch slices.Sort(found); len(found) {
	case 0:
		return "", structs.Errorf(structs.Invalid, "No path to datacenter %.100q: it is neither this cluster's nor a peer's; see `muster peering list`", datacenter)
	case 1:
		return found[0], nil
	}
	return "", structs.Errorf(structs.Invalid, "the peers %q all call their datacenter %q; ask for one by its name as a peer", found, datacenter)
}

// QuerySaving creates a prepared query, or replaces the one with its ID.
type QuerySaving struct {
	Query structs.PreparedQuery `codec:"query"`
	// Replace is set if the ID is the caller's. Otherwise it is the leader's, for a new one.
	Replace bool `codec:"replace,omitempty"`
}

// Normalize checks the query.
func (s *QuerySaving) Normalize() error { return s.Query.Normalize() }

// QueryExecution names a prepared query, by its ID or its name.
type QueryExecution struct {
	Name    string `codec:"name"`
	Connect bool   `codec:"connect,omitempty"`
}

package wire

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// IntentionSaving creates an intention, or changes the one with its ID, or else the one between its services.
type IntentionSaving struct {
	Intention structs.Intention `codec:"intention"`
	// ByID is set if the ID is the caller's. Otherwise it is the leader's, for a new one.
	ByID bool `codec:"by_id,omitempty"`
	// Expect, if set, must be its ModifyIndex, or 0 for one that does not exist.
	Expect *uint64 `codec:"expect,omitempty"`
}

// Normalize checks the intention.
func (s *IntentionSaving) Normalize() error {
	s.Intention.Declared = false
	return s.Intention.Normalize()
}

// IntentionName is an ID, or else a pair of services.
type IntentionName struct {
	ID          string `codec:"id,omitempty"`
	Source      string `codec:"source,omitempty"`
	Destination string `codec:"destination,omitempty"`
}

// NoSuchIntention is the error for a name that is not in use.
func NoSuchIntention(name IntentionName) error {
	return structs.Errorf(structs.NotFound, "Intention not found: %.400s; `muster intention list` lists them", cmp.Or(name.ID, name.Source+" => "+name.Destination))
}

// IntentionQuery selects the intentions that could apply to any of some sources or destinations. With neither, it selects all.
type IntentionQuery struct {
	Sources      []string `codec:"sources,omitempty"`
	Destinations []string `codec:"destinations,omitempty"`
}

// Connection is one that a service would make to another.
type Connection struct {
	Source      string `codec:"source"`
	Destination string `codec:"destination"`
	// TrustDomain, if set, is that of the source's certificate. The destination itself is then asking.
	TrustDomain string `codec:"trust_domain,omitempty"`
}

// Authorization says whether a connection may be made, and why.
type Authorization struct {
	Authorized bool   `codec:"authorized,omitempty"`
	Reason     string `codec:"reason"`
}

// Trust is what it takes to judge a peer, beside the intentions.
type Trust struct {
	TrustDomain string `codec:"trust_domain"`
	// Roots ends with the active one.
	Roots []*structs.CARoot `codec:"roots"`
	// Peers is only for proxies.
	Peers []PeerTrust `codec:"peers,omitempty"`
}

// Active returns the root that signs, or an empty one.
func (t Trust) Active() *structs.CARoot {
	if len(t.Roots) == 0 {
		return &structs.CARoot{}
	}
	return t.Roots[len(t.Roots)-1]
}

// Rotation asks for a new root.
type Rotation struct {
	// DropOld ends the trust in the earlier ones at once.
	DropOld bool `codec:"drop_old,omitempty"`
}

// RootChange makes a root the active one, if Replaces still names that.
type RootChange struct {
	Root     structs.CARoot `codec:"root"`
	Key      structs.Secret `codec:"key"`
	Replaces string         `codec:"replaces,omitempty"`
}

// LeafRequest asks for a service's certificate. Node is set if a node asks for one of its containers.
type LeafRequest struct {
	Node      string `codec:"node,omitempty"`
	Service   string `codec:"service"`
	PublicKey []byte `codec:"public_key"`
}

// Normalize checks the name.
func (r *LeafRequest) Normalize() error {
	if r.Service == structs.AnyService {
		return structs.Errorf(structs.Invalid, "a certificate is for one service; give its name")
	}
	return (&structs.Intention{Source: r.Service, Destination: r.Service, Action: structs.IntentionAllow}).Normalize()
}

// LeafLife is how long a service's certificate is valid.
const LeafLife = 72 * time.Hour

// Leaf is a service's certificate. Its key is made by the agent that asks, and never reaches a server.
type Leaf struct {
	// Chain and Key are in PEM.
	Chain  string `codec:"chain"`
	Key    string `codec:"key,omitempty"`
	RootID string `codec:"root_id"`
	// Index is the state's when it was signed.
	Index uint64 `codec:"index"`
	// RenewAt is by the agent's clock.
	RenewAt time.Time `codec:"-"`
}

// IsDue reports whether it is time for another. A nil one is due.
func (l *Leaf) IsDue(trust Trust) bool {
	return l == nil || l.RootID != trust.Active().ID && l.Index < trust.Active().CreateIndex || !time.Now().Before(l.RenewAt)
}

// MeshQuery is a node's question about a service.
type MeshQuery struct {
	Node    string `codec:"node"`
	Service string `codec:"service,omitempty"`
}

// MaxTargets bounds how many of a service's instances one node balances among.
const MaxTargets = 256

// Targets are the instances to which an upstream can lead.
type Targets struct {
	Instances []Target `codec:"instances,omitempty"`
	// Note says why there are none.
	Note string `codec:"note,omitempty"`
}

// Standing orders targets. One is used only if none of a lower standing answers.
type Standing int

// The standings.
const (
	TargetPassing Standing = iota
	TargetDraining
	// TargetUnheard was ready when its agent last spoke. Its proxy may well be there still.
	TargetUnheard
)

// Target is one instance.
type Target struct {
	Address  string       `codec:"address"`
	Ports    []TargetPort `codec:"ports"`
	Standing Standing     `codec:"standing,omitempty"`
	// Container is set if muster runs it. Otherwise its address is a caller's word.
	Container bool `codec:"container,omitempty"`
}

// TargetPort leads from the number on which a program listens to where it is reached.
type TargetPort struct {
	// Listens is 0 if the program has no fixed number, and any will do.
	Listens int  `codec:"listens,omitempty"`
	Count   int  `codec:"count,omitempty"`
	Number  int  `codec:"number"`
	TLS     bool `codec:"tls,omitempty"`
}

// PortFor returns where a call to a number goes.
func (t Target) PortFor(number int) (_ TargetPort, found bool) {
	i := slices.IndexFunc(t.Ports, func(p TargetPort) bool {
		return p.Listens != 0 && number >= p.Listens && number < p.Listens+cmp.Or(p.Count, 1)
	})
	if i >= 0 {
		return TargetPort{Number: t.Ports[i].Number + number - t.Ports[i].Listens, TLS: t.Ports[i].TLS}, true
	} else if i = slices.IndexFunc(t.Ports, func(p TargetPort) bool { return p.Listens == 0 }); i >= 0 {
		return t.Ports[i], true
	}
	return TargetPort{}, false
}

// MaxMeshFailures bounds those of one report.
const MaxMeshFailures = 32

// MeshReport has the connections that a node's proxy has lately denied, or could not make.
type MeshReport struct {
	Node     string        `codec:"node"`
	Failures []MeshFailure `codec:"failures"`
}

// MeshFailure is one kind of those.
type MeshFailure struct {
	Source      string `codec:"source"`
	Destination string `codec:"destination"`
	// Inbound is set if the destination is the one on this node.
	Inbound bool `codec:"inbound,omitempty"`
	// Reason is empty for a denial.
	Reason string `codec:"reason,omitempty"`
}

// Normalize bounds what goes into events.
func (r *MeshReport) Normalize() error {
	const maxText = 400
	if len(r.Failures) > MaxMeshFailures || slices.ContainsFunc(r.Failures, func(f MeshFailure) bool { return max(len(f.Source), len(f.Destination), len(f.Reason)) > maxText }) {
		return structs.Errorf(structs.TooLarge, "a report has at most %d failures, and %d bytes in each text", MaxMeshFailures, maxText)
	}
	return nil
}

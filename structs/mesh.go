package structs

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
)

// Limits of a template's part in the mesh.
const (
	MaxUpstreams = 128
	MaxAllowed   = 256
)

// MeshUpstream is a name that leads a container to a passing instance of a service.
type MeshUpstream struct {
	Name string `codec:"name"`
	// Service is Name, unless it is given.
	Service string `codec:"service,omitempty" json:",omitempty"`
	// Failover names the peers, in order, whose instances are used while none here is passing.
	Failover []string `codec:"failover,omitempty" json:",omitempty" since:"2" feature:"failover"`
}

// Services returns its service, and then those of its peers.
func (u MeshUpstream) Services() []string {
	return append([]string{u.Service}, Each(u.Failover, func(peer string) string { return ServiceOfPeer(peer, u.Service) })...)
}

// UpstreamRange has the addresses of a container's upstreams. They are loopback ones, so nothing that is sent there can leave unencrypted.
var UpstreamRange = netip.MustParsePrefix("127.1.0.0/24")

// UpstreamAddress returns that of a container's upstream by its place in the list.
func UpstreamAddress(index int) netip.Addr {
	bytes := UpstreamRange.Addr().As4()
	bytes[3] = byte(index + 1)
	return netip.AddrFrom4(bytes)
}

// InMesh reports whether it can be reached only by mutual TLS.
func (p Port) InMesh() bool { return len(p.Allow) > 0 }

// MeshPort returns the port by which the catalog lists it for the mesh, or the zero value.
func (t *Template) MeshPort() Port {
	if i := slices.IndexFunc(t.Ports, Port.InMesh); i >= 0 && !t.Port(t.ServicePort).InMesh() {
		return t.Ports[i]
	} else if i < 0 {
		return Port{}
	}
	return t.Port(t.ServicePort)
}

// InMesh reports whether its containers need an identity and the node's proxy.
func (t *Template) InMesh() bool { return len(t.Upstreams) > 0 || t.MeshPort().InMesh() }

var hostName = regexp.MustCompile(`^[a-z_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*$|^[0-9][a-z0-9_-]*[a-z_-][a-z0-9_-]*$`)

// IsUpstreamName reports whether a resolver would look the name up, and not take it for an address.
func IsUpstreamName(name string) bool {
	return hostName.MatchString(name) && len(name) <= MaxNameBytes && name != "localhost"
}

func (t *Template) fillMeshDefaults() {
	for i := range t.Upstreams {
		t.Upstreams[i].Service = Fold(cmp.Or(t.Upstreams[i].Service, t.Upstreams[i].Name))
	}
}

func (t *Template) validateMesh(kind Kind) error {
	if t.Network == HostNetwork && t.InMesh() {
		return FieldPath{"network"}.Refuse(`upstream and allow need a private network; remove network = "host"`)
	} else if len(t.Upstreams) > MaxUpstreams {
		return FieldPath{"upstream"}.Refuse("there are %d; the limit is %d", len(t.Upstreams), MaxUpstreams)
	}
	for i, u := range t.Upstreams {
		switch at := (FieldPath{"upstream", u.Name}); {
		case !IsUpstreamName(u.Name):
			return at.Refuse(`%q cannot name an upstream; use a host name in lower case, with no port, that is neither an address nor localhost`, u.Name)
		case slices.ContainsFunc(t.Upstreams[:i], func(other MeshUpstream) bool { return other.Name == u.Name }):
			return at.Refuse("two upstreams have this name; rename one")
		case u.Service == AnyService || validateIntentionName("service", u.Service) != nil:
			return append(at, "service").Refuse("%.200q cannot name a service", u.Service)
		}
		if err := validatePeers(FieldPath{"upstream", u.Name, "failover"}, u.Failover, false); err != nil {
			return err
		}
	}
	for _, port := range t.Ports {
		if err := t.validateAllow(kind, port); err != nil {
			return err
		}
	}
	return nil
}

func (t *Template) validateAllow(kind Kind, port Port) error {
	at, first := FieldPath{"port", port.Name, "allow"}, t.MeshPort()
	sorted := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(Each(names, Fold)))) }
	bypass := slices.IndexFunc(t.Ports, func(other Port) bool {
		own, theirs := cmp.Or(port.To, port.Static), cmp.Or(other.To, other.Static)
		return other.Name != port.Name && (other.Protocol == "tcp" || other.Static != 0) && own != 0 && theirs != 0 && other.From(theirs).Overlaps(port.From(own))
	})
	switch {
	case port.Allow == nil:
		return nil
	case len(port.Allow) == 0: // it would be stored as none, and leave the port open
		return at.Refuse("it is empty; name a service, if only this fleet, or remove it to open the port to all")
	case len(port.Allow) > MaxAllowed:
		return at.Refuse("it names %d services; the limit is %d", len(port.Allow), MaxAllowed)
	case kind != Fleet:
		return at.Refuse("a job is not in the catalog, so nothing can call it through the mesh; make this a fleet")
	case port.Protocol != "tcp" || port.Count > 1:
		return at.Refuse("the mesh carries single TCP ports; remove allow, or protocol and count")
	case !slices.Equal(sorted(port.Allow), sorted(first.Allow)):
		return at.Refuse("it differs from that of port %q; intentions name services and not ports, so give both the same list", first.Name)
	case bypass >= 0:
		return at.Refuse("port %q leads to the same number in the container; remove one of the two", t.Ports[bypass].Name)
	}
	for _, name := range port.Allow {
		if err := validateSource("service", Fold(name)); err != nil {
			return at.Refuse("%v", err)
		}
	}
	return nil
}

// CARoot is a root of the mesh's certificates. Its key is a secret, while it is the one that signs.
type CARoot struct {
	ID   string `codec:"id"`
	Name string `codec:"name"`
	// TrustDomain passes from each root to the next, even if a recovery gives the cluster another ID.
	TrustDomain string `codec:"trust_domain"`
	// Certificate is in PEM, and so is CrossSigned, in which the root before it vouches for it.
	Certificate string `codec:"certificate"`
	CrossSigned string `codec:"cross_signed,omitempty"`
	NotBefore   Time   `codec:"not_before"`
	NotAfter    Time   `codec:"not_after"`
	// RetiredAt is when another took its place.
	RetiredAt Time `codec:"retired_at,omitempty"`
	RaftIndex
}

// CAKeyName is that of the secret which has the active root's key. No caller can name it.
const CAKeyName = ".connect-ca"

package structs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Node is a machine in the catalog, with or without an agent.
type Node struct {
	ID              string            `codec:"id,omitempty"`
	Node            string            `codec:"node"`
	Address         string            `codec:"address,omitempty"`
	Datacenter      string            `codec:"dc,omitempty"`
	TaggedAddresses map[string]string `codec:"tagged_addresses,omitempty"`
	Meta            map[string]string `codec:"meta,omitempty"`
	Locality        Locality          `codec:"locality,omitempty" json:",omitzero"`
	// PeerName is set on what is read of a peer's exports, and is never stored.
	PeerName string `codec:"peer,omitempty" json:",omitempty" since:"2"`
	RaftIndex
}

// Locality is where a node or an instance runs. muster stores and serves it, and does not route by it.
type Locality struct {
	Region string `codec:"region,omitempty" json:",omitempty"`
	Zone   string `codec:"zone,omitempty" json:",omitempty"`
}

// Normalize checks the node's name, ID, address and metadata.
func (n *Node) Normalize() error {
	if n.ID != "" && !IsUUID(n.ID) {
		return Errorf(Invalid, "node ID %q is not a UUID; give one or leave the ID out", n.ID)
	}
	return cmp.Or(Tenancy{PeerName: n.PeerName}.Validate(), ValidateName("node", n.Node), validateAddress("node address", n.Address), ValidateMeta("node meta", n.Meta))
}

// HasMeta reports whether the node has every one of the given pairs.
func (n *Node) HasMeta(pairs map[string]string) bool { return HasPairs(n.Meta, pairs) }

// HasPairs reports whether meta has every one of the given pairs.
func HasPairs(meta, pairs map[string]string) bool {
	for key, want := range pairs {
		if got, ok := meta[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// MaxServiceTags bounds an instance's tags, which each of its checks repeats.
const MaxServiceTags = 1024

// ServerService is the name under which servers appear in the catalog, where
// Consul's clients look for them.
const ServerService = "consul"

// Owner says who keeps a catalog entry up to date.
type Owner string

// The owners of catalog entries.
const (
	OwnedByCaller    Owner = ""
	OwnedByAgent     Owner = "agent"
	OwnedByLeader    Owner = "leader"
	OwnedByContainer Owner = "container"
)

// ServiceKind is empty for an ordinary service.
type ServiceKind string

// KindConnectProxy is a proxy in front of another service.
const KindConnectProxy ServiceKind = "connect-proxy"

var serviceKinds = []ServiceKind{
	"", KindConnectProxy, "mesh-gateway", "terminating-gateway", "ingress-gateway", "api-gateway",
}

// NodeService is one instance of a service on a node.
type NodeService struct {
	Node                       string                    `codec:"node,omitempty" json:"-" bexpr:"-"`
	Kind                       ServiceKind               `codec:"kind,omitempty" json:",omitempty"`
	ID                         string                    `codec:"id"`
	Service                    string                    `codec:"service"`
	Tags                       []string                  `codec:"tags,omitempty"`
	Address                    string                    `codec:"address,omitempty"`
	TaggedAddresses            map[string]ServiceAddress `codec:"tagged_addresses,omitempty" json:",omitempty"`
	Meta                       map[string]string         `codec:"meta,omitempty"`
	Port                       int                       `codec:"port,omitempty"`
	Ports                      []ServicePort             `codec:"ports,omitempty" json:",omitempty"`
	SocketPath                 string                    `codec:"socket_path,omitempty" json:",omitempty"`
	Weights                    Weights                   `codec:"weights"`
	EnableTagOverride          bool                      `codec:"tag_override,omitempty"`
	Proxy                      *Proxy                    `codec:"proxy,omitempty"`
	Connect                    Connect                   `codec:"connect,omitempty"`
	Locality                   Locality                  `codec:"locality,omitempty" json:",omitzero"`
	LocallyRegisteredAsSidecar bool                      `codec:"sidecar,omitempty" json:"-" bexpr:"-"`
	Owner                      Owner                     `codec:"owner,omitempty" json:"-" bexpr:"-"`
	PeerName                   string                    `codec:"peer,omitempty" json:",omitempty" since:"2"`
	RaftIndex
}

// ServiceAddress is one more place at which a service can be reached.
type ServiceAddress struct {
	Address string `codec:"address"`
	Port    int    `codec:"port"`
}

// ServicePort is one of the named ports of an instance that has several.
type ServicePort struct {
	Name string `codec:"name"`
	Port int    `codec:"port"`
	// Default marks the one that clients and DNS get when they ask for no name.
	Default bool `codec:"default,omitempty"`
}

// Weights are an instance's SRV weights in each healthy state.
type Weights struct {
	Passing int `codec:"passing"`
	Warning int `codec:"warning"`
}

// DefaultWeights apply where none are given.
var DefaultWeights = Weights{Passing: 1, Warning: 1}

// Connect holds a service's own service-mesh settings.
type Connect struct {
	Native bool `codec:"native,omitempty" json:",omitempty"`
}

// HasTags reports whether the instance has every tag, in any letter case.
func (s *NodeService) HasTags(tags []string) bool {
	for _, want := range tags {
		if !slices.ContainsFunc(s.Tags, func(tag string) bool { return strings.EqualFold(tag, want) }) {
			return false
		}
	}
	return true
}

// ConnectName returns the service for which the instance takes mesh traffic, or "".
func (s *NodeService) ConnectName() string {
	switch {
	case s.Kind == KindConnectProxy:
		return s.Proxy.DestinationServiceName
	case s.Connect.Native:
		return s.Service
	}
	return ""
}

// Normalize fills in the defaults and checks the result.
func (s *NodeService) Normalize() error {
	s.ID = cmp.Or(s.ID, s.Service)
	s.Weights = cmp.Or(s.Weights, DefaultWeights)
	if s.Port == -1 { // as Spring sends for a program that serves nothing
		s.Port = 0
	}
	if s.Proxy.isZero() {
		s.Proxy = nil
	}
	if err := cmp.Or(
		Tenancy{PeerName: s.PeerName}.Validate(),
		ValidateName("service name", s.Service),
		ValidateName("service ID", s.ID),
		ValidateMeta("service meta", s.Meta),
		validateAddress("service address", s.Address),
		s.refuseReservedMeta(),
		s.normalizePorts(),
	); err != nil {
		return err
	}
	switch w := s.Weights; {
	case !slices.Contains(serviceKinds, s.Kind):
		return Errorf(Invalid, "service %q: kind %q is not one of %q", s.ID, s.Kind, serviceKinds)
	case len(s.Tags) > MaxServiceTags:
		return Errorf(Invalid, "service %q has %d tags; the limit is %d", s.ID, len(s.Tags), MaxServiceTags)
	case isAnyAddress(s.Address):
		return Errorf(Invalid, "Invalid service address: nobody can reach %q at %s; give an address of its machine, or none", s.ID, s.Address)
	case !isPortOrZero(s.Port):
		return Errorf(Invalid, "service %q: port %d is outside 0 to 65535", s.ID, s.Port)
	case s.SocketPath != "" && (s.Port != 0 || s.Address != ""):
		return Errorf(Invalid, "service %q has both SocketPath and an address or port; keep one", s.ID)
	case w.Passing < 1 || w.Warning < 0 || max(w.Passing, w.Warning) > math.MaxUint16:
		return Errorf(Invalid, "service %q: weights are %d and %d; Passing must be 1 to 65535 and Warning 0 to 65535",
			s.ID, w.Passing, w.Warning)
	}
	return s.validateProxy()
}

var resolvable = regexp.MustCompile(`^[\w-]{1,63}$`)

// ServiceNameWarning says why DNS cannot answer for a service, or returns "" if it can.
func ServiceNameWarning(name string) string {
	if resolvable.MatchString(name) {
		return ""
	}
	return fmt.Sprintf("service %q cannot be found by DNS; for that, name it with up to 63 letters, digits, '-' and '_'", name)
}

// refuseReservedMeta lets gateways by, since Consul's own tools mark them with such keys.
func (s *NodeService) refuseReservedMeta() error {
	for _, key := range slices.Sorted(maps.Keys(s.Meta)) {
		if strings.HasPrefix(key, "consul-") && !strings.HasSuffix(string(s.Kind), "-gateway") {
			return Errorf(Invalid, `service %q: meta key %q has the reserved prefix "consul-"; rename it`, s.ID, key)
		}
	}
	return nil
}

// normalizePorts makes the default of the named ports the instance's Port.
func (s *NodeService) normalizePorts() error {
	var defaults []int
	named := map[string]bool{}
	for _, p := range s.Ports {
		if p.Name == "" || named[p.Name] || p.Port == 0 || !isPortOrZero(p.Port) {
			return Errorf(Invalid, "service %q: each of Ports needs a Name of its own and a Port from 1 to 65535", s.ID)
		}
		if named[p.Name] = true; p.Default {
			defaults = append(defaults, p.Port)
		}
	}
	if len(s.Ports) == 0 {
		return nil
	}
	if len(defaults) != 1 || s.Port != 0 && s.Port != defaults[0] {
		return Errorf(Invalid, "service %q: mark just one of Ports as Default, and leave Port out", s.ID)
	}
	s.Port = defaults[0]
	return nil
}

// validateAddress takes any text that could be a name, or none.
func validateAddress(what, address string) error {
	if address == "" {
		return nil
	}
	return ValidateName(what, address)
}

func isAnyAddress(address string) bool {
	ip, err := netip.ParseAddr(strings.Trim(address, "[]"))
	return err == nil && ip.IsUnspecified()
}

func isPortOrZero(port int) bool { return port >= 0 && port <= math.MaxUint16 }

// AgentMayWrite reports whether anti-entropy may replace or remove the entry. Nil is free.
func (s *NodeService) AgentMayWrite() bool {
	return s == nil || s.ID != ServerService && s.Owner != OwnedByContainer
}

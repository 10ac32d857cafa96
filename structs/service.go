package structs

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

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
	Node                       string                    `codec:"node,omitempty" json:"-"`
	Kind                       ServiceKind               `codec:"kind,omitempty" json:",omitempty"`
	ID                         string                    `codec:"id"`
	Service                    string                    `codec:"service"`
	Tags                       []string                  `codec:"tags,omitempty"`
	Address                    string                    `codec:"address,omitempty"`
	TaggedAddresses            map[string]ServiceAddress `codec:"tagged_addresses,omitempty" json:",omitempty"`
	Meta                       map[string]string         `codec:"meta,omitempty"`
	Port                       int                       `codec:"port,omitempty"`
	SocketPath                 string                    `codec:"socket_path,omitempty" json:",omitempty"`
	Weights                    Weights                   `codec:"weights"`
	EnableTagOverride          bool                      `codec:"tag_override,omitempty"`
	Proxy                      *Proxy                    `codec:"proxy,omitempty"`
	Connect                    Connect                   `codec:"connect,omitempty"`
	LocallyRegisteredAsSidecar bool                      `codec:"sidecar,omitempty" json:"-"`
	Owner                      Owner                     `codec:"owner,omitempty" json:"-"`
	RaftIndex
}

// ServiceAddress is one more place at which a service can be reached.
type ServiceAddress struct {
	Address string `codec:"address"`
	Port    int    `codec:"port"`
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

// Normalize fills in the defaults and checks the result.
func (s *NodeService) Normalize() error {
	s.ID = cmp.Or(s.ID, s.Service)
	s.Weights = cmp.Or(s.Weights, DefaultWeights)
	if s.Proxy.isZero() {
		s.Proxy = nil
	}
	if err := cmp.Or(
		ValidateName("service name", s.Service),
		ValidateName("service ID", s.ID),
		ValidateMeta("service meta", s.Meta),
	); err != nil {
		return err
	}
	switch w := s.Weights; {
	case !slices.Contains(serviceKinds, s.Kind):
		return Errorf(Invalid, "service %q: kind %q is not one of %q", s.ID, s.Kind, serviceKinds)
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

func isPortOrZero(port int) bool { return port >= 0 && port <= math.MaxUint16 }

// CheckServiceNode is an instance with its node and the checks of both.
type CheckServiceNode struct {
	Node    *Node
	Service *NodeService
	Checks  []*HealthCheck
}

// Health returns the worst status among the checks.
func (c CheckServiceNode) Health() Health {
	worst := Passing
	for _, check := range c.Checks {
		switch check.Status {
		case Critical:
			return Critical
		case Warning:
			worst = Warning
		case Passing:
		}
	}
	return worst
}

// Address returns where the instance is reached: its own address, or its node's.
func (c CheckServiceNode) Address() string { return cmp.Or(c.Service.Address, c.Node.Address) }

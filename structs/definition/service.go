package definition

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// maxServiceBytes leaves room for a service and its checks in one log entry.
const maxServiceBytes = 512 << 10

// Service defines an instance, with its checks and its sidecar.
type Service struct {
	Kind              structs.ServiceKind               `json:",omitzero"`
	ID                string                            `json:",omitzero"`
	Name              string                            `json:",omitzero"`
	Tags              []string                          `json:",omitzero"`
	Meta              map[string]string                 `json:",omitzero"`
	Address           string                            `json:",omitzero"`
	TaggedAddresses   map[string]structs.ServiceAddress `json:",omitzero"`
	Port              int                               `json:",omitzero"`
	Ports             []structs.ServicePort             `json:",omitzero"`
	SocketPath        string                            `json:",omitzero"`
	Weights           *Weights                          `json:",omitzero"`
	EnableTagOverride bool                              `json:",omitzero"`
	Proxy             *structs.Proxy                    `json:",omitzero"`
	Connect           Connect                           `json:",omitzero"`
	Check             []Check                           `json:",omitzero"`
	Checks            []Check                           `json:",omitzero"`
	Locality          structs.Locality                  `json:",omitzero"`

	// Token has no effect, since an agent writes to the catalog as itself.
	Token string `json:"-"`
	structs.Tenancy
}

// Weights are SRV weights. One that is left out is 1 in a file and 0 in a request, as in Consul.
type Weights struct{ Passing, Warning *int }

// Connect holds the service-mesh settings.
type Connect struct {
	Native         bool     `json:",omitzero"`
	SidecarService *Service `json:",omitzero"`
}

func (s *Service) completeFromFile() error {
	for _, service := range []*Service{s, s.Connect.SidecarService} {
		if service != nil && service.Weights != nil {
			service.Weights = &Weights{cmp.Or(service.Weights.Passing, new(1)), cmp.Or(service.Weights.Warning, new(1))}
		}
	}
	return s.complete()
}

func (s *Service) complete() error {
	s.ID = cmp.Or(s.ID, s.Name)
	if s.Proxy != nil {
		for i, upstream := range s.Proxy.Upstreams {
			s.Proxy.Upstreams[i].DestinationType = cmp.Or(upstream.DestinationType, "service")
		}
	}
	return cmp.Or(s.checkRecord(), s.Validate(), s.completeChecks(), s.checkSidecar())
}

func (s *Service) checkRecord() error {
	record, err := s.record()
	if err != nil {
		return err
	}
	s.Port = record.Port // it may be one of Ports
	encoded, err := structs.Stored.Marshal(record)
	switch {
	case s.ID == structs.ServerService:
		return invalid("service ID %q is the servers' own; pick another", s.ID)
	case s.Weights != nil && s.weights().Passing == 0:
		return invalid("service %q: Weights.Passing must be at least 1", s.ID)
	case len(encoded) > maxServiceBytes:
		return structs.Errorf(structs.TooLarge, "service %q takes %d bytes; the limit is %d", s.ID, len(encoded), maxServiceBytes)
	}
	return err
}

// completeChecks leaves all of the service's checks in Checks.
func (s *Service) completeChecks() error {
	given := slices.DeleteFunc(slices.Clone(s.Check), func(c Check) bool { return reflect.ValueOf(c).IsZero() })
	s.Check, s.Checks = nil, append(given, s.Checks...)
	if len(s.Checks) > wire.MaxChecksPerRegistration {
		return invalid("service %q has %d checks; the limit is %d", s.ID, len(s.Checks), wire.MaxChecksPerRegistration)
	}
	for i := range s.Checks {
		c, id := &s.Checks[i], "service:"+s.ID
		if len(s.Checks) > 1 {
			id = fmt.Sprintf("%s:%d", id, i+1)
		}
		c.ID, c.Name, c.ServiceID = cmp.Or(c.ID, c.CheckID, id), cmp.Or(c.Name, "Service '"+s.Name+"' check"), s.ID
		if err := c.complete(); err != nil {
			return err
		}
		if slices.ContainsFunc(s.Checks[:i], func(earlier Check) bool { return earlier.ID == c.ID }) {
			return invalid("service %q has two checks with the ID %q; give each its own", s.ID, c.ID)
		}
	}
	return nil
}

// Record returns the service as the catalog lists it.
func (s *Service) Record() *structs.NodeService {
	record, _ := s.record() // complete has seen the error
	return record
}

func (s *Service) record() (*structs.NodeService, error) {
	record := &structs.NodeService{
		Kind: s.Kind, ID: s.ID, Service: s.Name, Tags: s.Tags, Meta: s.Meta, Address: s.Address,
		Port: s.Port, SocketPath: s.SocketPath, Weights: s.weights(), EnableTagOverride: s.EnableTagOverride,
		Ports: s.Ports, Locality: s.Locality, Proxy: s.Proxy, Connect: structs.Connect{Native: s.Connect.Native}, Owner: structs.OwnedByAgent,
	}
	err := record.Normalize()
	record.TaggedAddresses = s.taggedAddresses(record.Port)
	return record, err
}

func (s *Service) weights() structs.Weights {
	if s.Weights == nil {
		return structs.DefaultWeights
	}
	return structs.Weights{Passing: *cmp.Or(s.Weights.Passing, new(0)), Warning: *cmp.Or(s.Weights.Warning, new(0))}
}

// taggedAddresses adds the service's own address under the tags of its family.
func (s *Service) taggedAddresses(port int) map[string]structs.ServiceAddress {
	ip, err := netip.ParseAddr(s.Address)
	if err != nil {
		return s.TaggedAddresses
	}
	family, own := "_ipv4", structs.ServiceAddress{Address: s.Address, Port: port}
	if ip.Unmap().Is6() {
		family = "_ipv6"
	}
	tagged := map[string]structs.ServiceAddress{"lan" + family: own, "wan" + family: own}
	maps.Copy(tagged, s.TaggedAddresses)
	return tagged
}

const (
	sidecarSuffix   = "-sidecar-proxy"
	sidecarInterval = 10 * structs.Second
)

// SidecarID returns the ID of a service's sidecar.
func SidecarID(serviceID string) string { return serviceID + sidecarSuffix }

func (s *Service) checkSidecar() error {
	switch given := s.Connect.SidecarService; {
	case given == nil:
		return nil
	case given.ID != "":
		return invalid("service %q: a sidecar's ID is always %q; leave it out", s.ID, SidecarID(s.ID))
	case given.Connect.SidecarService != nil:
		return invalid("service %q: a sidecar cannot have a sidecar", s.ID)
	}
	_, err := s.Sidecar(math.MaxUint16)
	return err
}

// Sidecar returns the proxy that Connect.SidecarService asks for. It takes freePort unless it has its own.
func (s *Service) Sidecar(freePort int) (*Service, error) {
	sidecar := new(*s.Connect.SidecarService)
	sidecar.ID, sidecar.Name = SidecarID(s.ID), cmp.Or(sidecar.Name, s.Name+sidecarSuffix)
	sidecar.Kind = cmp.Or(sidecar.Kind, structs.KindConnectProxy)
	if sidecar.SocketPath == "" {
		sidecar.Address, sidecar.Port = cmp.Or(sidecar.Address, s.Address), cmp.Or(sidecar.Port, freePort)
	}
	if len(sidecar.Tags) == 0 {
		sidecar.Tags = s.Tags
	}
	if len(sidecar.Meta) == 0 {
		sidecar.Meta = s.Meta
	}
	sidecar.Proxy = s.proxyOf(*cmp.Or(sidecar.Proxy, &structs.Proxy{}))
	if err := sidecar.completeChecks(); err != nil {
		return nil, err
	}
	if len(sidecar.Checks) == 0 {
		if sidecar.Port != 0 {
			address := net.JoinHostPort(cmp.Or(sidecar.Address, sidecar.Proxy.LocalServiceAddress, "127.0.0.1"), strconv.Itoa(sidecar.Port))
			sidecar.Checks = []Check{{Name: "Connect Sidecar Listening", TCP: address, Interval: sidecarInterval}}
		}
		sidecar.Checks = append(sidecar.Checks, Check{Name: "Connect Sidecar Aliasing " + s.ID, AliasService: s.ID})
	}
	return sidecar, sidecar.complete()
}

// proxyOf points a sidecar's proxy at the service, where it says nothing else.
func (s *Service) proxyOf(p structs.Proxy) *structs.Proxy {
	p.Upstreams = slices.Clone(p.Upstreams)
	p.DestinationServiceName, p.DestinationServiceID = cmp.Or(p.DestinationServiceName, s.Name), cmp.Or(p.DestinationServiceID, s.ID)
	if p.LocalServiceAddress == "" && p.LocalServicePort == 0 {
		p.LocalServiceSocketPath = cmp.Or(p.LocalServiceSocketPath, s.SocketPath)
	}
	if p.LocalServiceSocketPath == "" {
		p.LocalServiceAddress, p.LocalServicePort = cmp.Or(p.LocalServiceAddress, "127.0.0.1"), cmp.Or(p.LocalServicePort, s.Port)
	}
	return &p
}

package definition

import (
	"cmp"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
)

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

package grpcapi

import (
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

func instanceToProto(i view.CheckServiceNode) *musterv1.CheckServiceNode {
	return &musterv1.CheckServiceNode{Node: nodeToProto(i.Node), Service: serviceToProto(i.Service), Checks: structs.Each(i.Checks, checkToProto)}
}

func nodeToProto(n *structs.Node) *musterv1.Node {
	if n == nil {
		return nil
	}
	return &musterv1.Node{
		ID: n.ID, Node: n.Node, Address: n.Address, Datacenter: n.Datacenter,
		TaggedAddresses: n.TaggedAddresses, Meta: n.Meta, Locality: localityToProto(n.Locality), RaftIndex: indexToProto(n.RaftIndex),
	}
}

func nodeFromProto(n *musterv1.Node) structs.Node {
	return structs.Node{
		ID: n.GetID(), Node: n.GetNode(), Address: n.GetAddress(), Datacenter: n.GetDatacenter(),
		TaggedAddresses: n.GetTaggedAddresses(), Meta: n.GetMeta(), Locality: localityFromProto(n.GetLocality()),
	}
}

func serviceToProto(s *structs.NodeService) *musterv1.NodeService {
	return &musterv1.NodeService{
		Kind: string(s.Kind), ID: s.ID, Service: s.Service, Tags: s.Tags, Meta: s.Meta,
		Address: s.Address, Port: int32(s.Port), SocketPath: s.SocketPath, Locality: localityToProto(s.Locality),
		Ports: structs.Each(s.Ports, func(p structs.ServicePort) *musterv1.ServicePort {
			return &musterv1.ServicePort{Name: p.Name, Port: int32(p.Port), Default: p.Default}
		}),
		TaggedAddresses: eachValue(s.TaggedAddresses, func(a structs.ServiceAddress) *musterv1.ServiceAddress {
			return &musterv1.ServiceAddress{Address: a.Address, Port: int32(a.Port)}
		}),
		Weights:                    &musterv1.Weights{Passing: int32(s.Weights.Passing), Warning: int32(s.Weights.Warning)},
		EnableTagOverride:          s.EnableTagOverride,
		Proxy:                      proxyToProto(s.Proxy),
		Connect:                    &musterv1.ServiceConnect{Native: s.Connect.Native},
		LocallyRegisteredAsSidecar: s.LocallyRegisteredAsSidecar,
		RaftIndex:                  indexToProto(s.RaftIndex),
	}
}

func serviceFromProto(s *musterv1.NodeService) *structs.NodeService {
	if s == nil {
		return nil
	}
	return &structs.NodeService{
		Kind: structs.ServiceKind(s.Kind), ID: s.ID, Service: s.Service, Tags: s.Tags, Meta: s.Meta,
		Address: s.Address, Port: int(s.Port), SocketPath: s.SocketPath, Locality: localityFromProto(s.Locality),
		Ports: structs.Each(s.Ports, func(p *musterv1.ServicePort) structs.ServicePort {
			return structs.ServicePort{Name: p.GetName(), Port: int(p.GetPort()), Default: p.GetDefault()}
		}),
		TaggedAddresses: eachValue(s.TaggedAddresses, func(a *musterv1.ServiceAddress) structs.ServiceAddress {
			return structs.ServiceAddress{Address: a.GetAddress(), Port: int(a.GetPort())}
		}),
		Weights:                    structs.Weights{Passing: int(s.Weights.GetPassing()), Warning: int(s.Weights.GetWarning())},
		EnableTagOverride:          s.EnableTagOverride,
		Proxy:                      proxyFromProto(s.Proxy),
		Connect:                    structs.Connect{Native: s.Connect.GetNative()},
		LocallyRegisteredAsSidecar: s.LocallyRegisteredAsSidecar,
	}
}

func localityToProto(l structs.Locality) *musterv1.Locality {
	if l == (structs.Locality{}) {
		return nil
	}
	return &musterv1.Locality{Region: l.Region, Zone: l.Zone}
}

func localityFromProto(l *musterv1.Locality) structs.Locality {
	return structs.Locality{Region: l.GetRegion(), Zone: l.GetZone()}
}

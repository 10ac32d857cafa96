package grpcapi

import (
	"encoding/json"

	"google.golang.org/protobuf/types/known/structpb"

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
		PeerName: n.PeerName,
		ID:       n.ID, Node: n.Node, Address: n.Address, Datacenter: n.Datacenter,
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
		PeerName: s.PeerName, Kind: string(s.Kind), ID: s.ID, Service: s.Service, Tags: s.Tags, Meta: s.Meta,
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

func checkToProto(c *structs.HealthCheck) *musterv1.HealthCheck {
	return &musterv1.HealthCheck{
		PeerName: c.PeerName, Node: c.Node, CheckID: c.CheckID, Name: c.Name, Status: string(c.Status), Notes: c.Notes, Output: c.Output,
		ServiceID: c.ServiceID, ServiceName: c.ServiceName, ServiceTags: c.ServiceTags,
		Type: c.Type, ExposedPort: int32(c.ExposedPort), Definition: definitionToProto(c.Definition),
		RaftIndex: indexToProto(c.RaftIndex),
	}
}

func checkFromProto(c *musterv1.HealthCheck) *structs.HealthCheck {
	return &structs.HealthCheck{
		Node: c.Node, CheckID: c.CheckID, Name: c.Name, Status: structs.Health(c.Status), Notes: c.Notes, Output: c.Output,
		ServiceID: c.ServiceID, ServiceName: c.ServiceName, ServiceTags: c.ServiceTags,
		Type: c.Type, ExposedPort: int(c.ExposedPort), Definition: definitionFromProto(c.Definition),
	}
}

func definitionToProto(d *structs.CheckDefinition) *musterv1.HealthCheckDefinition {
	if d == nil {
		return nil
	}
	return &musterv1.HealthCheckDefinition{
		Interval: durationToProto(d.Interval), Timeout: durationToProto(d.Timeout),
		DeregisterCriticalServiceAfter: durationToProto(d.DeregisterCriticalServiceAfter),

		HTTP: d.HTTP, Method: d.Method, Body: d.Body, TLSServerName: d.TLSServerName, TLSSkipVerify: d.TLSSkipVerify,
		Header: eachValue(d.Header, func(values []string) *musterv1.HeaderValue { return &musterv1.HeaderValue{Value: values} }),

		TCP: d.TCP, TCPUseTLS: d.TCPUseTLS, UDP: d.UDP, GRPC: d.GRPC, GRPCUseTLS: d.GRPCUseTLS, OSService: d.OSService,
	}
}

func definitionFromProto(d *musterv1.HealthCheckDefinition) *structs.CheckDefinition {
	if d == nil {
		return nil
	}
	return &structs.CheckDefinition{
		Interval: durationFromProto(d.Interval), Timeout: durationFromProto(d.Timeout),
		DeregisterCriticalServiceAfter: durationFromProto(d.DeregisterCriticalServiceAfter),

		HTTP: d.HTTP, Method: d.Method, Body: d.Body, TLSServerName: d.TLSServerName, TLSSkipVerify: d.TLSSkipVerify,
		Header: eachValue(d.Header, (*musterv1.HeaderValue).GetValue),

		TCP: d.TCP, TCPUseTLS: d.TCPUseTLS, UDP: d.UDP, GRPC: d.GRPC, GRPCUseTLS: d.GRPCUseTLS, OSService: d.OSService,
	}
}

func proxyToProto(p *structs.Proxy) *musterv1.ConnectProxyConfig {
	if p == nil {
		return nil
	}
	return &musterv1.ConnectProxyConfig{
		DestinationServiceName: p.DestinationServiceName, DestinationServiceID: p.DestinationServiceID,
		LocalServiceAddress: p.LocalServiceAddress, LocalServicePort: int32(p.LocalServicePort), LocalServiceSocketPath: p.LocalServiceSocketPath,
		Mode: p.Mode, Config: objectToProto(p.Config), Upstreams: structs.Each(p.Upstreams, upstreamToProto),
		MeshGateway: &musterv1.MeshGatewayConfig{Mode: p.MeshGateway.Mode},
		Expose:      &musterv1.ExposeConfig{Checks: p.Expose.Checks, Paths: structs.Each(p.Expose.Paths, exposePathToProto)},
		TransparentProxy: &musterv1.TransparentProxyConfig{
			OutboundListenerPort: int32(p.TransparentProxy.OutboundListenerPort), DialedDirectly: p.TransparentProxy.DialedDirectly,
		},
	}
}

func proxyFromProto(p *musterv1.ConnectProxyConfig) *structs.Proxy {
	if p == nil {
		return nil
	}
	return &structs.Proxy{
		DestinationServiceName: p.DestinationServiceName, DestinationServiceID: p.DestinationServiceID,
		LocalServiceAddress: p.LocalServiceAddress, LocalServicePort: int(p.LocalServicePort), LocalServiceSocketPath: p.LocalServiceSocketPath,
		Mode: p.Mode, Config: objectFromProto(p.Config), Upstreams: structs.Each(p.Upstreams, upstreamFromProto),
		MeshGateway: structs.MeshGateway{Mode: p.MeshGateway.GetMode()},
		Expose:      structs.Expose{Checks: p.Expose.GetChecks(), Paths: structs.Each(p.Expose.GetPaths(), exposePathFromProto)},
		TransparentProxy: structs.TransparentProxy{
			OutboundListenerPort: int(p.TransparentProxy.GetOutboundListenerPort()), DialedDirectly: p.TransparentProxy.GetDialedDirectly(),
		},
	}
}

func upstreamToProto(u structs.Upstream) *musterv1.Upstream {
	return &musterv1.Upstream{
		DestinationType: u.DestinationType, DestinationName: u.DestinationName, Datacenter: u.Datacenter,
		DestinationNamespace: u.DestinationNamespace, DestinationPartition: u.DestinationPartition, DestinationPeer: u.DestinationPeer,
		LocalBindAddress: u.LocalBindAddress, LocalBindPort: int32(u.LocalBindPort),
		LocalBindSocketPath: u.LocalBindSocketPath, LocalBindSocketMode: u.LocalBindSocketMode,
		Config: objectToProto(u.Config), CentrallyConfigured: u.CentrallyConfigured,
		MeshGateway: &musterv1.MeshGatewayConfig{Mode: u.MeshGateway.Mode},
	}
}

func upstreamFromProto(u *musterv1.Upstream) structs.Upstream {
	return structs.Upstream{
		DestinationType: u.DestinationType, DestinationName: u.DestinationName, Datacenter: u.Datacenter,
		DestinationNamespace: u.DestinationNamespace, DestinationPartition: u.DestinationPartition, DestinationPeer: u.DestinationPeer,
		LocalBindAddress: u.LocalBindAddress, LocalBindPort: int(u.LocalBindPort),
		LocalBindSocketPath: u.LocalBindSocketPath, LocalBindSocketMode: u.LocalBindSocketMode,
		Config: objectFromProto(u.Config), CentrallyConfigured: u.CentrallyConfigured,
		MeshGateway: structs.MeshGateway{Mode: u.MeshGateway.GetMode()},
	}
}

func exposePathToProto(p structs.ExposePath) *musterv1.ExposePath {
	return &musterv1.ExposePath{
		ListenerPort: int32(p.ListenerPort), Path: p.Path, LocalPathPort: int32(p.LocalPathPort),
		Protocol: p.Protocol, ParsedFromCheck: p.ParsedFromCheck,
	}
}

func exposePathFromProto(p *musterv1.ExposePath) structs.ExposePath {
	return structs.ExposePath{
		ListenerPort: int(p.ListenerPort), Path: p.Path, LocalPathPort: int(p.LocalPathPort),
		Protocol: p.Protocol, ParsedFromCheck: p.ParsedFromCheck,
	}
}

// objectToProto gives null for a number that no double can hold, rather than fail
// every read of the service. Nothing else in a stored object can go wrong.
func objectToProto(object structs.JSONObject) *structpb.Struct {
	if object == "" {
		return nil
	}
	var fields map[string]any
	_ = json.Unmarshal([]byte(object), &fields)
	converted, _ := structpb.NewStruct(fields)
	return converted
}

// objectFromProto avoids protojson, whose output varies: the same registration must give the same record.
func objectFromProto(object *structpb.Struct) structs.JSONObject {
	if len(object.GetFields()) == 0 {
		return ""
	}
	text, _ := json.Marshal(object.AsMap()) // AsMap gives only what JSON can hold
	return structs.JSONObject(text)
}

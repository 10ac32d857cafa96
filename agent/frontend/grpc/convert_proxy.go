package grpcapi

import (
	"encoding/json"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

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

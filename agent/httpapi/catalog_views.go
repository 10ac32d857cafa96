package httpapi

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
)

// A view embeds a record, and shadows the fields that Consul shows as empty rather than null.

type serviceView struct {
	*structs.NodeService
	Tags  []string
	Proxy *structs.Proxy
}

func viewService(s *structs.NodeService) serviceView {
	return serviceView{NodeService: s, Tags: orEmpty(s.Tags), Proxy: cmp.Or(s.Proxy, &structs.Proxy{})}
}

type checkView struct {
	*structs.HealthCheck
	ServiceTags []string
	Definition  *structs.CheckDefinition
}

func viewCheck(c *structs.HealthCheck) checkView {
	return checkView{HealthCheck: c, ServiceTags: orEmpty(c.ServiceTags), Definition: cmp.Or(c.Definition, &structs.CheckDefinition{})}
}

type instanceView struct {
	Node    *structs.Node
	Service serviceView
	Checks  []checkView
}

func viewInstance(i structs.CheckServiceNode) instanceView {
	return instanceView{Node: i.Node, Service: viewService(i.Service), Checks: each(i.Checks, viewCheck)}
}

type nodeServicesView struct {
	Node     *structs.Node
	Services map[string]serviceView
}

func viewNodeServices(n structs.NodeServices) *nodeServicesView {
	if n.Node == nil {
		return nil
	}
	view := &nodeServicesView{Node: n.Node, Services: map[string]serviceView{}}
	for _, service := range n.Services {
		view.Services[service.ID] = viewService(service)
	}
	return view
}

// catalogServiceView is an instance with its node's fields beside its own.
type catalogServiceView struct {
	ID                       string
	Node                     string
	Address                  string
	Datacenter               string
	TaggedAddresses          map[string]string
	NodeMeta                 map[string]string
	ServiceKind              structs.ServiceKind
	ServiceID                string
	ServiceName              string
	ServiceTags              []string
	ServiceAddress           string
	ServiceTaggedAddresses   map[string]structs.ServiceAddress `json:",omitempty"`
	ServiceWeights           structs.Weights
	ServiceMeta              map[string]string
	ServicePort              int
	ServiceSocketPath        string `json:",omitempty"`
	ServiceEnableTagOverride bool
	ServiceProxy             *structs.Proxy
	ServiceConnect           structs.Connect
	structs.RaftIndex
}

func viewCatalogService(i structs.CheckServiceNode) catalogServiceView {
	n, s, meta := i.Node, viewService(i.Service), i.Service.Meta
	if meta == nil {
		meta = map[string]string{}
	}
	return catalogServiceView{
		ID: n.ID, Node: n.Node, Address: n.Address, Datacenter: n.Datacenter, TaggedAddresses: n.TaggedAddresses, NodeMeta: n.Meta,
		ServiceKind: s.Kind, ServiceID: s.ID, ServiceName: s.Service, ServiceTags: s.Tags, ServiceAddress: s.Address,
		ServiceTaggedAddresses: s.TaggedAddresses, ServiceWeights: s.Weights, ServiceMeta: meta, ServicePort: s.Port,
		ServiceSocketPath: s.SocketPath, ServiceEnableTagOverride: s.EnableTagOverride, ServiceProxy: s.Proxy,
		ServiceConnect: s.Connect, RaftIndex: s.RaftIndex,
	}
}

package httpapi

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/http/filter"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
	"github.com/muster-cluster/muster/structs/view"
)

// A view is a copy of a record in which what Consul shows as empty is not null. Filters apply to views.

func viewService(s *structs.NodeService) *structs.NodeService {
	view := *s
	view.Tags, view.Proxy = orEmpty(s.Tags), cmp.Or(s.Proxy, &structs.Proxy{})
	return &view
}

type checkView = *structs.HealthCheck

func viewCheck(c *structs.HealthCheck) checkView {
	view := *c
	view.ServiceTags, view.Definition = orEmpty(c.ServiceTags), cmp.Or(c.Definition, &structs.CheckDefinition{})
	return &view
}

func viewInstance(i view.CheckServiceNode) view.CheckServiceNode {
	return view.CheckServiceNode{Node: i.Node, Service: viewService(i.Service), Checks: each(i.Checks, viewCheck)}
}

// nodeView is a node with its services, as a list or by ID.
type nodeView[Services any] struct {
	Node     *structs.Node
	Services Services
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
	ServicePorts             []structs.ServicePort `json:",omitempty"`
	ServiceSocketPath        string                `json:",omitempty"`
	ServiceEnableTagOverride bool
	ServiceProxy             *structs.Proxy
	ServiceConnect           structs.Connect
	ServiceLocality          structs.Locality `json:",omitzero"`
	PeerName                 string           `json:",omitempty"`
	structs.RaftIndex
}

func viewCatalogService(i view.CheckServiceNode) catalogServiceView {
	n, s, meta := i.Node, viewService(i.Service), i.Service.Meta
	if meta == nil {
		meta = map[string]string{}
	}
	return catalogServiceView{
		ID: n.ID, Node: n.Node, Address: n.Address, Datacenter: n.Datacenter, TaggedAddresses: n.TaggedAddresses, NodeMeta: n.Meta,
		ServiceKind: s.Kind, ServiceID: s.ID, ServiceName: s.Service, ServiceTags: s.Tags, ServiceAddress: s.Address,
		ServiceTaggedAddresses: s.TaggedAddresses, ServiceWeights: s.Weights, ServiceMeta: meta, ServicePort: s.Port,
		ServiceSocketPath: s.SocketPath, ServiceEnableTagOverride: s.EnableTagOverride, ServiceProxy: s.Proxy,
		ServiceConnect: s.Connect, ServicePorts: s.Ports, ServiceLocality: s.Locality, PeerName: s.PeerName, RaftIndex: s.RaftIndex,
	}
}

// distancesLast is how long requests with ?near share one order.
const distancesLast = 10 * time.Second

// filterOf reads ?filter, for views of type V.
func filterOf[V any](c *call) *filter.Filter[V] {
	f, err := filter.Parse[V](c.query.Get("filter"))
	c.err = cmp.Or(c.err, err)
	return f
}

// near returns the node by whose distance a list is sorted, or "".
func (c *call) near() string { return c.nodeNamed(c.query.Get("near")) }

func (c *call) nodeNamed(node string) string {
	if node != "_agent" {
		return node
	}
	return c.Agent.NodeName
}

// localServiceView is a service as an agent shows its own.
type localServiceView struct {
	Kind              structs.ServiceKind `json:",omitempty"`
	ID                string
	Service           string
	Tags              []string
	Meta              map[string]string
	Port              int
	Ports             []structs.ServicePort `json:",omitempty"`
	Address           string
	SocketPath        string                            `json:",omitempty"`
	TaggedAddresses   map[string]structs.ServiceAddress `json:",omitempty"`
	Weights           structs.Weights
	EnableTagOverride bool
	ContentHash       string           `json:",omitempty"`
	Proxy             *structs.Proxy   `json:",omitempty"`
	Connect           structs.Connect  `json:",omitzero"`
	Locality          structs.Locality `json:",omitzero"`
	Datacenter        string
}

func (c *call) viewLocalService(s *structs.NodeService) localServiceView {
	view := localServiceView{
		Kind: s.Kind, ID: s.ID, Service: s.Service, Tags: orEmpty(s.Tags), Meta: s.Meta, Port: s.Port, Address: s.Address,
		SocketPath: s.SocketPath, TaggedAddresses: s.TaggedAddresses, Weights: s.Weights, EnableTagOverride: s.EnableTagOverride,
		Ports: s.Ports, Connect: s.Connect, Locality: s.Locality, Datacenter: c.Agent.Datacenter,
	}
	if s.Meta == nil {
		view.Meta = map[string]string{}
	}
	if s.Kind != "" {
		view.Proxy = cmp.Or(s.Proxy, &structs.Proxy{})
	}
	return view
}

type localHealthView struct {
	AggregatedStatus string
	Service          *localServiceView
	Checks           []localHealthCheckView
}

// localHealthCheckView is a check as Consul shows it on this route alone: without its type, and with a blank definition in full.
type localHealthCheckView struct {
	*structs.HealthCheck
	Type       string
	Definition struct {
		Interval, Timeout, DeregisterCriticalServiceAfter structs.Duration
		HTTP, Method, Body, TCP                           string
		Header                                            map[string][]string
		TLSSkipVerify                                     bool
	}
}

func (c *call) viewLocalHealth(i view.CheckServiceNode) localHealthView {
	return localHealthView{
		AggregatedStatus: aggregate(i.Checks), Service: new(c.viewLocalService(i.Service)),
		Checks: each(i.Checks, func(check *structs.HealthCheck) localHealthCheckView { return localHealthCheckView{HealthCheck: check} }),
	}
}

// aggregate returns the worst status, where maintenance is worse than any.
func aggregate(checks []*structs.HealthCheck) string {
	if slices.ContainsFunc(checks, func(c *structs.HealthCheck) bool { return c.Type == string(definition.Maintenance) }) {
		return string(definition.Maintenance)
	}
	return string(view.CheckServiceNode{Checks: checks}.Health())
}

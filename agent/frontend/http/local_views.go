package httpapi

import (
	"cmp"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
	"github.com/muster-cluster/muster/structs/view"
)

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

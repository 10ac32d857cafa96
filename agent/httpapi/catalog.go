package httpapi

import (
	"cmp"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

var catalogRoutes = []route{
	{"PUT /v1/catalog/register", byServers, catalogRegister},
	{"PUT /v1/catalog/deregister", byServers, catalogDeregister},
	{"GET /v1/catalog/datacenters", onAnyNode, catalogDatacenters},
	{"GET /v1/catalog/nodes", byServers, catalogNodes},
	{"GET /v1/catalog/node/{node...}", byServers, catalogNode},
	{"GET /v1/catalog/services", byServers, catalogServices},
	{"GET /v1/catalog/service/{service...}", byServers, catalogService},
	{"GET /v1/health/service/{service...}", byServers, healthService},
}

type registrationBody struct {
	ID              string
	Node            string
	Address         string
	Datacenter      string
	TaggedAddresses map[string]string
	NodeMeta        map[string]string
	SkipNodeUpdate  bool
	Service         *serviceBody
	Check           *checkBody
	Checks          []checkBody
	structs.Tenancy
}

type serviceBody struct {
	structs.NodeService
	structs.Tenancy
}

type checkBody struct {
	structs.HealthCheck
	structs.Tenancy
}

func catalogRegister(c *call) error {
	body := decode[registrationBody](c)
	registration := &structs.Registration{SkipNodeUpdate: body.SkipNodeUpdate, Node: structs.Node{
		ID: body.ID, Node: body.Node, Address: body.Address, Datacenter: c.Agent.Datacenter,
		TaggedAddresses: body.TaggedAddresses, Meta: body.NodeMeta,
	}}
	c.err = cmp.Or(c.err, c.checkPlace(body.Datacenter, body.Tenancy))
	if service := body.Service; service != nil {
		registration.Service, c.err = &service.NodeService, cmp.Or(c.err, service.Validate())
	}
	if body.Check != nil {
		body.Checks = append(body.Checks, *body.Check)
	}
	for _, check := range body.Checks {
		registration.Checks, c.err = append(registration.Checks, &check.HealthCheck), cmp.Or(c.err, check.Validate())
	}
	return write(c, rpc.Register, registration)
}

type deregistrationBody struct {
	structs.Deregistration
	Datacenter string
	// Address is sent by Consul's clients, and means nothing.
	Address string
	structs.Tenancy
}

func catalogDeregister(c *call) error {
	body := decode[deregistrationBody](c)
	c.err = cmp.Or(c.err, c.checkPlace(body.Datacenter, body.Tenancy))
	return write(c, rpc.Deregister, &body.Deregistration)
}

func catalogDatacenters(c *call) error { return answer(c, []string{c.Agent.Datacenter}) }

func catalogNodes(c *call) error {
	c.showConsistency()
	return read(c, rpc.Nodes, &structs.NodeFilter{NodeMeta: c.nodeMeta()}, orEmpty)
}

func catalogNode(c *call) error {
	c.showConsistency()
	return read(c, rpc.NodeServices, &structs.Named{Name: c.required("node")}, viewNodeServices)
}

func catalogServices(c *call) error {
	c.showConsistency()
	return read(c, rpc.Services, &structs.NodeFilter{NodeMeta: c.nodeMeta()}, func(services map[string][]string) map[string][]string {
		view := make(map[string][]string, len(services))
		for name, tags := range services {
			view[name] = orEmpty(tags)
		}
		return view
	})
}

func (c *call) serviceQuery() *structs.ServiceQuery {
	c.showConsistency()
	return &structs.ServiceQuery{Service: c.required("service"), Tags: c.query["tag"], NodeMeta: c.nodeMeta()}
}

func catalogService(c *call) error {
	return read(c, rpc.Instances, c.serviceQuery(), func(instances []structs.CheckServiceNode) []catalogServiceView {
		return each(instances, viewCatalogService)
	})
}

func healthService(c *call) error {
	q := c.serviceQuery()
	q.Passing = c.boolean("passing")
	return read(c, rpc.Instances, q, func(instances []structs.CheckServiceNode) []instanceView { return each(instances, viewInstance) })
}

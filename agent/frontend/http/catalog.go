package httpapi

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"PUT /v1/catalog/register", byServers, refusingWith500(catalogRegister)},
	route{"PUT /v1/catalog/deregister", byServers, refusingWith500(catalogDeregister)},
	route{"GET /v1/catalog/datacenters", onAnyNode, catalogDatacenters},
	route{"GET /v1/catalog/nodes?peer&filter&node-meta&near" + blocking, byServers, catalogNodes},
	route{"GET /v1/catalog/node/{node...}?peer&filter" + blocking, byServers, catalogNode},
	route{"GET /v1/catalog/node-services/{node...}?peer&filter" + blocking, byServers, catalogNodeServices},
	route{"GET /v1/catalog/services?peer&filter&node-meta" + blocking, byServers, catalogServices},
	route{"GET /v1/catalog/service/{service...}?peer&filter&node-meta&near&tag" + blocking, byServers, catalogInstances(false)},
	route{"GET /v1/catalog/connect/{service...}?peer&filter&node-meta&near&tag" + blocking, byServers, catalogInstances(true)},
)

func catalogNodes(c *call) error {
	c.showConsistency()
	return readList(c, rpc.Nodes, &wire.NodeFilter{NodeMeta: c.nodeMeta(), Peer: c.peer()},
		func(n *structs.Node) *structs.Node { return n }, func(n *structs.Node) string { return n.Node })
}

func catalogNode(c *call) error {
	return readNode(c, func(node *structs.Node, services []*structs.NodeService) *nodeView[map[string]*structs.NodeService] {
		if node == nil {
			return nil
		}
		byID := map[string]*structs.NodeService{}
		for _, service := range services {
			byID[service.ID] = service
		}
		return &nodeView[map[string]*structs.NodeService]{node, byID}
	})
}

func catalogNodeServices(c *call) error {
	return readNode(c, func(node *structs.Node, services []*structs.NodeService) nodeView[[]*structs.NodeService] {
		return nodeView[[]*structs.NodeService]{node, services}
	})
}

// readNode answers with a node, which may be nil, and those of its services that pass the filter.
func readNode[V any](c *call, shape func(*structs.Node, []*structs.NodeService) V) error {
	c.showConsistency()
	keep, pretty := filterOf[*structs.NodeService](c), c.has("pretty")
	name, err := c.nodeName(c.required("node"))
	if err != nil {
		return err
	}
	return readAs(c, rpc.NodeServices, &wire.NodeQuery{Name: name, Peer: c.peer()}, func(n view.NodeServices) (*reply, error) {
		services, err := keep.Select(each(n.Services, viewService))
		if err != nil {
			return nil, err
		}
		if len(n.Services) == 0 {
			services = nil // as in Consul, where a filter that selects none gives []
		}
		return jsonReply(shape(n.Node, services), pretty)
	})
}

// nodeName returns the name of the node that has this for its ID, or else takes it for a name.
func (c *call) nodeName(nameOrID string) (string, error) {
	if c.err != nil || uuid.Validate(nameOrID) != nil {
		return nameOrID, c.err
	}
	found, _, err := rpc.Nodes.Call(c.ctx, c.Client, &wire.NodeFilter{ID: nameOrID, Peer: c.peer()}, rpc.Options{Consistency: c.consistency()})
	if len(found) == 0 {
		return nameOrID, err
	}
	return found[0].Node, nil
}

func catalogServices(c *call) error {
	c.showConsistency()
	q, keep, pretty := &wire.NodeFilter{NodeMeta: c.nodeMeta(), Peer: c.peer()}, filterOf[catalogServiceView](c), c.has("pretty")
	if keep == nil {
		return read(c, rpc.Services, q, viewServiceTags)
	}
	return readAs(c, rpc.AllInstances, q, func(all []view.CheckServiceNode) (*reply, error) {
		instances, err := keep.Select(each(all, viewCatalogService))
		if err != nil {
			return nil, err
		}
		tags := map[string][]string{}
		for _, i := range instances {
			tags[i.ServiceName] = append(tags[i.ServiceName], i.ServiceTags...)
		}
		return jsonReply(viewServiceTags(tags), pretty)
	})
}

func viewServiceTags(services map[string][]string) map[string][]string {
	view := make(map[string][]string, len(services))
	for name, tags := range services {
		view[name] = orEmpty(slices.Compact(slices.Sorted(slices.Values(tags))))
	}
	return view
}

func (c *call) serviceQuery(connect bool) *wire.ServiceQuery {
	c.showConsistency()
	return &wire.ServiceQuery{Service: c.required("service"), Tags: c.query["tag"], NodeMeta: c.nodeMeta(), Connect: connect, Peer: c.peer()}
}

func catalogInstances(connect bool) func(*call) error {
	return func(c *call) error {
		return readList(c, rpc.Instances, c.serviceQuery(connect), viewCatalogService, func(v catalogServiceView) string { return v.Node })
	}
}

type registrationBody struct {
	ID              string
	Node            string
	Address         string
	Datacenter      string
	TaggedAddresses map[string]string
	NodeMeta        map[string]string
	Locality        structs.Locality
	SkipNodeUpdate  bool
	Service         *serviceBody
	Check           *checkBody
	Checks          []checkBody
	// Token is taken by Consul, where the request's own wins. It means nothing.
	Token string
	structs.Tenancy
}

// recordPlace is the tenancy of a record that has a PeerName of its own.
type recordPlace struct{ Namespace, Partition string }

func (p recordPlace) in(peer string) structs.Tenancy {
	return structs.Tenancy{Namespace: p.Namespace, Partition: p.Partition, PeerName: peer}
}

type serviceBody struct {
	structs.NodeService
	recordPlace
	// Datacenter and ContentHash come back from clients that have read the service, and mean nothing.
	Datacenter, ContentHash string
}

type checkBody struct {
	structs.HealthCheck
	recordPlace
	// Definition shadows the check's own, to take what Consul's clients add.
	Definition struct {
		structs.CheckDefinition
		IntervalDuration, TimeoutDuration, DeregisterCriticalServiceAfterDuration structs.Duration
	}
}

func (b *checkBody) check() *structs.HealthCheck {
	sent, d := b.Definition, b.Definition.CheckDefinition
	d.Interval, d.Timeout = cmp.Or(d.Interval, sent.IntervalDuration), cmp.Or(d.Timeout, sent.TimeoutDuration)
	d.DeregisterCriticalServiceAfter = cmp.Or(d.DeregisterCriticalServiceAfter, sent.DeregisterCriticalServiceAfterDuration)
	check := b.HealthCheck
	check.Definition = &d
	return &check
}

func catalogRegister(c *call) error {
	body := decode[registrationBody](c)
	registration := &wire.Registration{SkipNodeUpdate: body.SkipNodeUpdate, Node: structs.Node{
		ID: body.ID, Node: body.Node, Address: body.Address, Datacenter: c.Agent.Datacenter,
		TaggedAddresses: body.TaggedAddresses, Meta: body.NodeMeta, Locality: body.Locality,
	}}
	c.err = cmp.Or(c.err, c.checkPlace(body.Datacenter, body.Tenancy))
	if service := body.Service; service != nil {
		registration.Service, c.err = &service.NodeService, cmp.Or(c.err, service.in(service.PeerName).Validate())
	}
	if body.Check != nil {
		body.Checks = append(body.Checks, *body.Check)
	}
	for _, check := range body.Checks {
		registration.Checks, c.err = append(registration.Checks, check.check()), cmp.Or(c.err, check.in(check.PeerName).Validate())
	}
	return write(c, rpc.Register, registration)
}

type deregistrationBody struct {
	wire.Deregistration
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

var _ = declare([]route{
	{"GET /v1/health/service/{service...}?peer&filter&node-meta&near&tag&passing" + blocking, byServers, healthInstances(false)},
	{"GET /v1/health/connect/{service...}?peer&filter&node-meta&near&tag&passing&connect" + blocking, byServers, healthInstances(true)},
	{"GET /v1/health/checks/{service...}?peer&filter&node-meta&near" + blocking, byServers, healthChecks},
	{"GET /v1/health/state/{state...}?peer&filter&node-meta&near" + blocking, byServers, healthState},
	{"GET /v1/health/node/{node...}?peer&filter" + blocking, byServers, healthNode},
}...)

func healthInstances(connect bool) func(*call) error {
	return func(c *call) error {
		c.oneOf("connect", "true") // Consul's own proxy says it twice
		q := c.serviceQuery(connect)
		q.Passing = c.boolean("passing")
		return readList(c, rpc.Instances, q, viewInstance, func(i view.CheckServiceNode) string { return i.Node.Node })
	}
}

func healthChecks(c *call) error {
	return readChecks(c, &wire.CheckQuery{Service: c.required("service")})
}

func healthState(c *call) error {
	q := &wire.CheckQuery{}
	if state := c.required("state"); state != "any" {
		q.Status = structs.Health(state)
	}
	return readChecks(c, q)
}

func readChecks(c *call, q *wire.CheckQuery) error {
	c.showConsistency()
	q.NodeMeta, q.Peer = c.nodeMeta(), c.peer()
	return readList(c, rpc.Checks, q, viewCheck, func(check checkView) string { return check.Node })
}

func healthNode(c *call) error {
	c.showConsistency()
	keep, pretty := filterOf[checkView](c), c.has("pretty")
	return readAs(c, rpc.NodeServices, &wire.NodeQuery{Name: c.required("node"), Peer: c.peer()}, func(n view.NodeServices) (*reply, error) {
		checks, err := keep.Select(each(n.Checks, viewCheck))
		if err != nil {
			return nil, err
		}
		return jsonReply(checks, pretty)
	})
}

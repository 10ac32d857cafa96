package httpapi

import (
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
	route{"GET /v1/catalog/nodes?filter&node-meta&near" + blocking, byServers, catalogNodes},
	route{"GET /v1/catalog/node/{node...}?filter" + blocking, byServers, catalogNode},
	route{"GET /v1/catalog/node-services/{node...}?filter" + blocking, byServers, catalogNodeServices},
	route{"GET /v1/catalog/services?filter&node-meta" + blocking, byServers, catalogServices},
	route{"GET /v1/catalog/service/{service...}?filter&node-meta&near&tag" + blocking, byServers, catalogInstances(false)},
	route{"GET /v1/catalog/connect/{service...}?filter&node-meta&near&tag" + blocking, byServers, catalogInstances(true)},
)

func catalogDatacenters(c *call) error { return answer(c, []string{c.Agent.Datacenter}) }

func catalogNodes(c *call) error {
	c.showConsistency()
	return readList(c, rpc.Nodes, &wire.NodeFilter{NodeMeta: c.nodeMeta()},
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
	return readAs(c, rpc.NodeServices, &structs.Named{Name: name}, func(n view.NodeServices) (*reply, error) {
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
	found, _, err := rpc.Nodes.Call(c.ctx, c.Client, &wire.NodeFilter{ID: nameOrID}, rpc.Options{Consistency: c.consistency()})
	if len(found) == 0 {
		return nameOrID, err
	}
	return found[0].Node, nil
}

func catalogServices(c *call) error {
	c.showConsistency()
	q, keep, pretty := &wire.NodeFilter{NodeMeta: c.nodeMeta()}, filterOf[catalogServiceView](c), c.has("pretty")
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
	return &wire.ServiceQuery{Service: c.required("service"), Tags: c.query["tag"], NodeMeta: c.nodeMeta(), Connect: connect}
}

func catalogInstances(connect bool) func(*call) error {
	return func(c *call) error {
		return readList(c, rpc.Instances, c.serviceQuery(connect), viewCatalogService, func(v catalogServiceView) string { return v.Node })
	}
}

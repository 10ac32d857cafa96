package httpapi

import (
	"math"
	"slices"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/summary/cluster" + blocking, byServers, summarizeCluster},
	route{"GET /v1/summary/nodes" + blocking, byServers, summarizeNodes},
	route{"GET /v1/summary/services" + blocking, byServers, summarizeServices},
	route{"GET /v1/summary/queues" + blocking, byServers, summarizeQueues},
	route{"GET /v1/summary/instances?service&node&show&search&offset&limit" + blocking, byServers, pageInstances},
	route{"GET /v1/summary/containers?id&application&node&show&search&offset&limit" + blocking, byServers, pageContainers},
	route{"GET /v1/summary/checks/{node...}" + blocking, byServers, summarizeChecks},
	route{"GET /v1/summary/callers/{service...}", byServers, listCallers},
	route{"GET /v1/summary/refusals?application&key&folder", byServers, listRefusals},
)

type overviewView struct {
	Datacenter string
	view.Overview
}

func summarizeCluster(c *call) error {
	datacenter := c.Agent.Datacenter
	return read(c, rpc.Overview, &structs.None{}, func(o view.Overview) overviewView {
		o.Concerns = orEmpty(o.Concerns)
		return overviewView{datacenter, o}
	})
}

func summarizeNodes(c *call) error { return read(c, rpc.NodeSummaries, &structs.None{}, orEmpty) }

func summarizeServices(c *call) error { return read(c, rpc.ServiceSummaries, &structs.None{}, orEmpty) }

type queueView struct {
	view.QueueStatus
	Borrowed structs.Resources
}

func summarizeQueues(c *call) error {
	return read(c, rpc.Queues, &structs.None{}, func(queues []view.QueueStatus) []queueView {
		return each(queues, func(q view.QueueStatus) queueView { return queueView{q, q.Borrowed()} })
	})
}

type instanceView struct {
	Node    *structs.Node
	Service *structs.NodeService
	Checks  []datedCheckView
	Health  structs.Health
}

// datedCheckView adds what Consul's routes have no field for.
type datedCheckView struct {
	*structs.HealthCheck
	// OutputAt is when the catalog was given this status and output.
	OutputAt structs.Time `json:",omitempty"`
}

func viewDatedCheck(c *structs.HealthCheck) datedCheckView {
	return datedCheckView{viewCheck(c), c.RecordedAt}
}

func summarizeChecks(c *call) error {
	return read(c, rpc.NodeServices, &wire.NodeQuery{Name: c.required("node")}, func(n view.NodeServices) []datedCheckView {
		return slices.DeleteFunc(each(n.Checks, viewDatedCheck), func(check datedCheckView) bool { return check.ServiceID != "" })
	})
}

func listCallers(c *call) error {
	return relay(c, rpc.Callers, &structs.Named{Name: c.required("service")}, orEmpty)
}

func listRefusals(c *call) error {
	q := &view.RefusalQuery{Application: c.query.Get("application"), Key: c.query.Get("key"), Folder: c.query.Get("folder")}
	return relay(c, rpc.Refusals, q, func(r view.Refusals) view.Refusals { return r })
}

func pageInstances(c *call) error {
	q := &view.InstancePageQuery{Service: c.query.Get("service"), Node: c.query.Get("node"), PageQuery: c.pageQuery()}
	return readPage(c, rpc.InstancePage, q, func(i view.CheckServiceNode) instanceView {
		return instanceView{i.Node, viewService(i.Service), each(i.Checks, viewDatedCheck), view.WorstOf(i.Checks)}
	})
}

type containerRowView struct {
	containerView
	HeldUntil string `json:",omitempty"`
}

func pageContainers(c *call) error {
	q := &view.ContainerPageQuery{ID: c.query.Get("id"), Application: c.query.Get("application"), Node: c.query.Get("node"), PageQuery: c.pageQuery()}
	return readPage(c, rpc.ContainerPage, q, func(c *structs.Container) containerRowView { return containerRowView{viewContainer(c), c.HeldUntil()} })
}

func (c *call) pageQuery() view.PageQuery {
	return view.PageQuery{
		Show: c.query.Get("show"), Search: c.query.Get("search"),
		Offset: int(min(c.number("offset"), math.MaxInt32)), Limit: int(min(c.number("limit"), math.MaxInt32)),
	}
}

func readPage[Q, T, V any](c *call, method rpc.Read[Q, view.Page[T]], q *Q, show func(T) V) error {
	return read(c, method, q, func(page view.Page[T]) view.Page[V] {
		return view.Page[V]{Items: each(page.Items, show), Total: page.Total, Groups: page.Groups}
	})
}

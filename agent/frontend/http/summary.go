package httpapi

import (
	"math"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

var _ = declare(
	route{"GET /v1/summary/cluster" + blocking, byServers, summarizeCluster},
	route{"GET /v1/summary/nodes" + blocking, byServers, summarizeNodes},
	route{"GET /v1/summary/services" + blocking, byServers, summarizeServices},
	route{"GET /v1/summary/queues" + blocking, byServers, summarizeQueues},
	route{"GET /v1/summary/instances?service&node&show&search&offset&limit" + blocking, byServers, pageInstances},
	route{"GET /v1/summary/containers?id&application&node&show&search&offset&limit" + blocking, byServers, pageContainers},
)

func summarizeCluster(c *call) error {
	type shown struct {
		Datacenter string
		view.Overview
	}
	datacenter := c.Agent.Datacenter
	return read(c, rpc.Overview, &structs.None{}, func(o view.Overview) shown {
		o.Concerns = orEmpty(o.Concerns)
		return shown{datacenter, o}
	})
}

func summarizeNodes(c *call) error { return read(c, rpc.NodeSummaries, &structs.None{}, orEmpty) }

func summarizeServices(c *call) error { return read(c, rpc.ServiceSummaries, &structs.None{}, orEmpty) }

func summarizeQueues(c *call) error {
	type shown struct {
		view.QueueStatus
		Borrowed structs.Resources
	}
	return read(c, rpc.Queues, &structs.None{}, func(queues []view.QueueStatus) []shown {
		return each(queues, func(q view.QueueStatus) shown { return shown{q, q.Borrowed()} })
	})
}

func pageInstances(c *call) error {
	type shown struct {
		view.CheckServiceNode
		Health structs.Health
	}
	q := &view.InstancePageQuery{Service: c.query.Get("service"), Node: c.query.Get("node"), PageQuery: c.pageQuery()}
	return readPage(c, rpc.InstancePage, q, func(i view.CheckServiceNode) shown { return shown{viewInstance(i), view.WorstOf(i.Checks)} })
}

func pageContainers(c *call) error {
	type shown struct {
		containerView
		HeldUntil string `json:",omitempty"`
	}
	q := &view.ContainerPageQuery{ID: c.query.Get("id"), Application: c.query.Get("application"), Node: c.query.Get("node"), PageQuery: c.pageQuery()}
	return readPage(c, rpc.ContainerPage, q, func(c *structs.Container) shown { return shown{viewContainer(c), c.HeldUntil()} })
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

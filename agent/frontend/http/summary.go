package httpapi

import (
	"math"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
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
	type view struct {
		Datacenter string
		structs.Overview
	}
	datacenter := c.Agent.Datacenter
	return read(c, rpc.Overview, &structs.None{}, func(o structs.Overview) view {
		o.Concerns = orEmpty(o.Concerns)
		return view{datacenter, o}
	})
}

func summarizeNodes(c *call) error { return read(c, rpc.NodeSummaries, &structs.None{}, orEmpty) }

func summarizeServices(c *call) error { return read(c, rpc.ServiceSummaries, &structs.None{}, orEmpty) }

func summarizeQueues(c *call) error {
	type view struct {
		structs.QueueStatus
		Borrowed structs.Resources
	}
	return read(c, rpc.Queues, &structs.None{}, func(queues []structs.QueueStatus) []view {
		return each(queues, func(q structs.QueueStatus) view { return view{q, q.Borrowed()} })
	})
}

func pageInstances(c *call) error {
	type view struct {
		structs.CheckServiceNode
		Health structs.Health
	}
	q := &structs.InstancePageQuery{Service: c.query.Get("service"), Node: c.query.Get("node"), PageQuery: c.pageQuery()}
	return readPage(c, rpc.InstancePage, q, func(i structs.CheckServiceNode) view { return view{viewInstance(i), structs.WorstOf(i.Checks)} })
}

func pageContainers(c *call) error {
	type view struct {
		containerView
		HeldUntil string `json:",omitempty"`
	}
	q := &structs.ContainerPageQuery{ID: c.query.Get("id"), Application: c.query.Get("application"), Node: c.query.Get("node"), PageQuery: c.pageQuery()}
	return readPage(c, rpc.ContainerPage, q, func(c *structs.Container) view { return view{viewContainer(c), c.HeldUntil()} })
}

func (c *call) pageQuery() structs.PageQuery {
	return structs.PageQuery{
		Show: c.query.Get("show"), Search: c.query.Get("search"),
		Offset: int(min(c.number("offset"), math.MaxInt32)), Limit: int(min(c.number("limit"), math.MaxInt32)),
	}
}

func readPage[Q, T, V any](c *call, method rpc.Read[Q, structs.Page[T]], q *Q, view func(T) V) error {
	return read(c, method, q, func(page structs.Page[T]) structs.Page[V] {
		return structs.Page[V]{Items: each(page.Items, view), Total: page.Total, Groups: page.Groups}
	})
}

package httpapi

import (
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare([]route{
	{"GET /v1/health/service/{service...}?filter&node-meta&near&tag&passing" + blocking, byServers, healthInstances(false)},
	{"GET /v1/health/connect/{service...}?filter&node-meta&near&tag&passing" + blocking, byServers, healthInstances(true)},
	{"GET /v1/health/checks/{service...}?filter&node-meta&near" + blocking, byServers, healthChecks},
	{"GET /v1/health/state/{state...}?filter&node-meta&near" + blocking, byServers, healthState},
	{"GET /v1/health/node/{node...}?filter" + blocking, byServers, healthNode},
}...)

func healthInstances(connect bool) func(*call) error {
	return func(c *call) error {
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
	q.NodeMeta = c.nodeMeta()
	return readList(c, rpc.Checks, q, viewCheck, func(check checkView) string { return check.Node })
}

func healthNode(c *call) error {
	c.showConsistency()
	keep, pretty := filterOf[checkView](c), c.has("pretty")
	return readAs(c, rpc.NodeServices, &structs.Named{Name: c.required("node")}, func(n view.NodeServices) (*reply, error) {
		checks, err := keep.Select(each(n.Checks, viewCheck))
		if err != nil {
			return nil, err
		}
		return jsonReply(checks, pretty)
	})
}

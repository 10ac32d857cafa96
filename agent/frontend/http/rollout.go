package httpapi

import (
	"math"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"PUT /v1/applications/plan", byServers, previewApplications},
	route{"GET /v1/application/{name}/revisions" + blocking, byServers, listRevisions},
	route{"PUT /v1/application/{name}/restart?expect", byServers, steer(wire.SteerRestart)},
	route{"PUT /v1/application/{name}/rollback?revision&expect", byServers, steer(wire.SteerRollback)},
	route{"PUT /v1/application/{name}/promote?expect", byServers, steer(wire.SteerPromote)},
	route{"PUT /v1/application/{name}/pause?expect", byServers, steer(wire.SteerPause)},
	route{"PUT /v1/application/{name}/resume?expect", byServers, steer(wire.SteerResume)},
	route{"GET /v1/worker/{node}/drain", byServers, getDrain},
	route{"PUT /v1/worker/{node}/drain?deadline", byServers, drainWorker},
	route{"DELETE /v1/worker/{node}/drain", byServers, cancelDrain},
)

func previewApplications(c *call) error {
	return relay(c, rpc.Preview, decode[wire.Submission](c), orEmpty)
}

func listRevisions(c *call) error {
	return read(c, rpc.Revisions, &structs.Named{Name: c.path("name")}, orEmpty)
}

func steer(how wire.Steer) func(*call) error {
	return func(c *call) error {
		revision := func(parameter string) int { return int(min(c.number(parameter), math.MaxInt32)) }
		return write(c, rpc.Steer, &wire.Steering{Name: c.path("name"), Steer: how, Revision: revision("revision"), Expect: revision("expect")})
	}
}

func getDrain(c *call) error {
	return relay(c, rpc.DrainStatus, &structs.Named{Name: c.path("node")}, func(s view.DrainStatus) view.DrainStatus {
		s.Left = orEmpty(s.Left)
		return s
	})
}

func drainWorker(c *call) error {
	draining := &wire.Draining{Node: c.path("node")}
	if c.query.Get("deadline") != "" {
		draining.Deadline = new(c.duration("deadline"))
	}
	return write(c, rpc.DrainNode, draining)
}

func cancelDrain(c *call) error {
	return write(c, rpc.DrainNode, &wire.Draining{Node: c.path("node"), Cancel: true})
}

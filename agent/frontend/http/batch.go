package httpapi

import (
	"strings"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"PUT /v1/application/{name}/submit", byServers, submitRun},
	route{"PUT /v1/application/{name}/retry?expect", byServers, steer(wire.SteerRetry)},
	route{"GET /v1/application/{name}/runs" + blocking, byServers, listRuns},
	route{"GET /v1/application/{name}/pipeline" + blocking, byServers, listSteps},
	route{"GET /v1/report?from&to&by&queue&user&application", byServers, getReport},
)

func submitRun(c *call) error {
	q := decodeOptional[wire.RunRequest](c)
	q.Job = c.path("name")
	return write(c, rpc.SubmitRun, q)
}

func listRuns(c *call) error { return read(c, rpc.Runs, &structs.Named{Name: c.path("name")}, orEmpty) }

func listSteps(c *call) error {
	return read(c, rpc.Steps, &structs.Named{Name: c.path("name")}, orEmpty)
}

func getReport(c *call) error {
	q := &wire.AccountQuery{
		From: c.query.Get("from"), To: c.query.Get("to"), By: strings.FieldsFunc(c.query.Get("by"), func(r rune) bool { return r == ',' }),
		Queue: c.query.Get("queue"), User: c.query.Get("user"), Application: c.query.Get("application"),
	}
	return relay(c, rpc.UsageReport, q, func(r view.UsageReport) view.UsageReport {
		r.Rows = orEmpty(r.Rows)
		return r
	})
}

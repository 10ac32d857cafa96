package httpapi

import (
	"math"
	"time"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// These are answered by a container's node.
var _ = declare(
	route{"GET /v1/container/{id}/logs?stdout&stderr&wait&tail&since", byServers, containerLogs},
	route{"PUT /v1/container/{id}/exec/{session}", byServers, containerExec},
	route{"GET /v1/application/{name}/usage", byServers, applicationUsage},
)

func containerLogs(c *call) error {
	q := &wire.LogQuery{
		Container: c.path("id"), StdoutOffset: int64(c.number("stdout")), StderrOffset: int64(c.number("stderr")), Wait: c.duration("wait"),
		Tail: int(min(c.number("tail"), math.MaxInt32)),
	}
	if c.has("since") {
		since, err := time.Parse(time.RFC3339, c.query.Get("since"))
		if q.Since = structs.TimeOf(since); err != nil {
			c.refuse("Invalid since: %q is not a time such as 2030-01-02T15:04:05Z", c.query.Get("since"))
		}
	}
	return relay(c, rpc.Logs, q, func(chunk wire.LogChunk) wire.LogChunk { return chunk })
}

func containerExec(c *call) error {
	step := decode[wire.ExecStep](c)
	step.Container, step.Session = c.path("id"), c.path("session")
	return relay(c, rpc.Exec, step, func(reply wire.ExecReply) wire.ExecReply { return reply })
}

func applicationUsage(c *call) error {
	return relay(c, rpc.Usage, &structs.Named{Name: c.path("name")}, orEmpty)
}

func relay[Q, R any](c *call, method rpc.LeaderCall[Q, R], q *Q, shape func(R) R) error {
	if c.err != nil {
		return c.err
	}
	ctx, done := untilStopping(c.ctx)
	defer done()
	reply, err := method.Call(ctx, c.Client, q)
	if err != nil {
		return err
	}
	return answer(c, shape(reply))
}

package httpapi

import (
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
)

// relayRoutes are answered by a container's node.
var relayRoutes = []route{
	{"GET /v1/container/{id}/logs", byServers, containerLogs},
}

func containerLogs(c *call) error {
	q := &structs.LogQuery{
		Container: c.path("id"), StdoutOffset: int64(c.number("stdout")), StderrOffset: int64(c.number("stderr")), Wait: c.duration("wait"),
	}
	if c.err != nil {
		return c.err
	}
	ctx, done := untilStopping(c.ctx)
	defer done()
	chunk, err := rpc.Logs.Call(ctx, c.Client, q)
	if err != nil {
		return err
	}
	return answer(c, chunk)
}

package httpapi

import (
	"bytes"
	"math"
	"net/http"
	"time"

	"github.com/muster-cluster/muster/agent/node/sdk"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var _ = declare(
	route{"GET /v1/applications" + blocking, byServers, listApplications},
	route{"PUT /v1/applications", byServers, submitApplications},
	route{"GET /v1/application/{name}" + blocking, byServers, getApplication},
	route{"DELETE /v1/application/{name}?force", byServers, deleteApplication},
	route{"PUT /v1/application/{name}/scale", byServers, scaleApplication},
	route{"PUT /v1/application/{name}/stop?force", byServers, stopApplication},
	route{"GET /v1/application/{name}/results" + blocking, byServers, listResults},
	route{"GET /v1/application/{name}/spec" + blocking, byServers, getDefinition},
	route{"GET /v1/queues" + blocking, byServers, listQueues},
	route{"DELETE /v1/queue/{name}", byServers, deleteQueue},
	route{"GET /v1/containers?application&node" + blocking, byServers, listContainers},
	route{"PUT /v1/container/{id}/stop?force", byServers, stopContainer(false)},
	route{"PUT /v1/container/{id}/restart?force", byServers, stopContainer(true)},
	route{"GET /v1/workers" + blocking, byServers, listWorkers},
)

func listApplications(c *call) error { return read(c, rpc.Applications, &structs.None{}, orEmpty) }

func submitApplications(c *call) error { return write(c, rpc.Submit, decode[wire.Submission](c)) }

func getApplication(c *call) error { return readApplication(c, rpc.Application) }

func getDefinition(c *call) error { return readApplication(c, rpc.Definition) }

// readApplication gives a missing application an index too, so that a caller can wait for it to come or go.
func readApplication[R any](c *call, method rpc.Read[structs.Named, *R]) error {
	name, pretty := c.path("name"), c.has("pretty")
	return readAs(c, method, &structs.Named{Name: name}, func(found *R) (*reply, error) {
		if found == nil {
			return textReply(http.StatusNotFound, structs.NoSuchApplication(name, nil).Error()), nil
		}
		return jsonReply(found, pretty)
	})
}

func scaleApplication(c *call) error {
	body := decode[struct {
		Count *int
		wire.Sizes
	}](c)
	if (body.Count == nil) == (body.Sizes == wire.Sizes{}) {
		c.refuse(`give the new size, as in {"Count": 3}, or else some of a buffer's, as in {"Ready": 4, "Min": 1, "Max": 40}`)
		return c.err
	} else if body.Count == nil {
		return write(c, rpc.Scale, &wire.Scaling{Name: c.path("name"), Sizes: &body.Sizes})
	}
	return write(c, rpc.Scale, &wire.Scaling{Name: c.path("name"), Count: *body.Count})
}

func stopApplication(c *call) error {
	return write(c, rpc.Stop, &wire.Stopping{Name: c.path("name"), Force: c.boolean("force")})
}

func deleteApplication(c *call) error {
	return write(c, rpc.Stop, &wire.Stopping{Name: c.path("name"), Force: c.boolean("force"), Delete: true})
}

func stopContainer(restart bool) func(*call) error {
	return func(c *call) error {
		return write(c, rpc.StopOne, &wire.ContainerStop{Container: c.path("id"), Restart: restart, Force: c.boolean("force")})
	}
}

func listResults(c *call) error {
	return read(c, rpc.Results, &structs.Named{Name: c.path("name")}, orEmpty)
}

func listQueues(c *call) error { return read(c, rpc.Queues, &structs.None{}, orEmpty) }

func deleteQueue(c *call) error {
	return write(c, rpc.DeleteQueue, &structs.Named{Name: c.path("name")})
}

func listWorkers(c *call) error { return read(c, rpc.Workers, &structs.None{}, orEmpty) }

// containerView is one process of an application.
type containerView struct {
	*structs.Container
	Phase structs.Phase
	// Held means that nothing but a person's force removes it.
	Ready, Claimed, Draining, Held bool
	// ClaimedByPeer is set if the claim has spilled here from another cluster.
	ClaimedByPeer bool `json:",omitempty"`
	Ports         map[string]int
}

func viewContainer(c *structs.Container) containerView {
	view := containerView{
		Container: c, Phase: c.Phase(), Ready: c.Ready(), Claimed: c.Claim != nil, Draining: c.Drain != nil && !c.Ended(), Held: c.Held(),
		ClaimedByPeer: len(c.Claim.PeerDomains()) > 0, Ports: map[string]int{},
	}
	for _, port := range c.Ports {
		view.Ports[port.Name] = port.Number
	}
	return view
}

func listContainers(c *call) error {
	q := &wire.ContainerQuery{Application: c.query.Get("application"), Node: c.query.Get("node")}
	return read(c, rpc.Containers, q, func(containers []*structs.Container) []containerView { return each(containers, viewContainer) })
}

var _ = declare(
	route{"PUT /v1/applications/plan", byServers, previewApplications},
	route{"GET /v1/application/{name}/revisions" + blocking, byServers, listRevisions},
	route{"PUT /v1/application/{name}/restart?expect", byServers, steer(wire.SteerRestart)},
	route{"PUT /v1/application/{name}/rollback?revision&expect", byServers, steer(wire.SteerRollback)},
	route{"PUT /v1/application/{name}/promote?expect", byServers, steer(wire.SteerPromote)},
	route{"PUT /v1/application/{name}/pause?expect", byServers, steer(wire.SteerPause)},
	route{"PUT /v1/application/{name}/resume?expect", byServers, steer(wire.SteerResume)},
	route{"GET /v1/worker/{node}/drain", byServers, getDrain},
	route{"PUT /v1/worker/{node}/drain?deadline&job-deadline", byServers, drainWorker},
	route{"PUT /v1/workers/plan", byServers, planPool},
	route{"DELETE /v1/worker/{node}/drain", byServers, cancelDrain},
	route{"PUT /v1/worker/{node}/bar", byServers, barNode},
	route{"DELETE /v1/worker/{node}/bar", byServers, barNode},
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
	if c.query.Get("job-deadline") != "" {
		draining.JobDeadline = new(c.duration("job-deadline"))
	}
	return write(c, rpc.DrainNode, draining)
}

func barNode(c *call) error {
	return write(c, rpc.BarNode, &wire.Barring{Node: c.path("node"), Lift: c.r.Method == http.MethodDelete})
}

func planPool(c *call) error {
	return relay(c, rpc.PlanPool, decode[wire.PoolQuery](c), func(p view.PoolPlan) view.PoolPlan {
		p.Machines = orEmpty(p.Machines)
		return p
	})
}

func cancelDrain(c *call) error {
	return write(c, rpc.DrainNode, &wire.Draining{Node: c.path("node"), Cancel: true})
}

// These are answered by a container's node.
var _ = declare(
	route{"GET /v1/container/{id}/logs?stdout&stderr&wait&tail&since&task", byServers, containerLogs},
	route{"PUT /v1/container/{id}/exec/{session}", byServers, containerExec},
	route{"GET /v1/application/{name}/usage", byServers, applicationUsage},
	route{"GET /v1/application/{name}/history", byServers, applicationHistory},
)

func containerLogs(c *call) error {
	q := &wire.LogQuery{
		Container: c.path("id"), StdoutOffset: int64(c.number("stdout")), StderrOffset: int64(c.number("stderr")), Wait: c.duration("wait"),
		Tail: int(min(c.number("tail"), math.MaxInt32)), Task: c.query.Get("task"),
	}
	if c.has("since") {
		since, err := time.Parse(time.RFC3339, c.query.Get("since"))
		if q.Since = structs.TimeOf(since); err != nil {
			c.refuse("Invalid since: %q is not a time such as 2030-01-02T15:04:05Z", c.query.Get("since"))
		}
	}
	ctx, done := untilStopping(c.ctx)
	defer done()
	if c.err != nil {
		return c.err
	} else if chunk, isOwn := c.OwnLogs(ctx, *q); isOwn {
		return answer(c, chunk)
	}
	return relay(c, rpc.Logs, q, func(chunk wire.LogChunk) wire.LogChunk { return chunk })
}

func containerExec(c *call) error {
	step := decode[wire.ExecStep](c)
	step.Container, step.Session = c.path("id"), c.path("session")
	return relay(c, rpc.Exec, step, func(reply wire.ExecReply) wire.ExecReply { return reply })
}

func applicationHistory(c *call) error {
	return relay(c, rpc.History, &structs.Named{Name: c.path("name")}, orEmpty)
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

var _ = declare(
	route{"PUT /v1/fleet/{name}/claim", byServers, claimContainer},
	route{"DELETE /v1/claim/{id}", byServers, releaseClaim},
	route{sdk.AllocationRoute, byServers, allocateGameServer},
)

// claimView is a container that is the caller's until the claim is released, expires, or the game ends it.
type claimView struct {
	ClaimID, ID, Fleet, Node string
	// Peer is set if the claim has spilled to that one.
	Peer string `json:",omitempty"`
	// Address is the node's public address, if it has one.
	Address string
	// Ports gives each port's number by its name, or the first of its range.
	Ports map[string]int
	// Until is when its TTL ends the claim.
	Until structs.Time `json:",omitempty"`
	structs.GameData
}

// decodeOptional is decode for a request that may have no body.
func decodeOptional[T any](c *call) *T {
	body := c.jsonBody(maxJSONBytes)
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	return decodeFrom[T](c, body)
}

func claimContainer(c *call) error {
	q := decodeOptional[wire.ClaimRequest](c)
	if q.Fleet = c.path("name"); c.err != nil {
		return c.err
	}
	g, err := c.claim(*q)
	if err != nil {
		return err
	}
	view := claimView{
		ClaimID: g.Claim.ID, ID: g.Identity.ID, Fleet: g.Identity.Application, Node: g.Identity.Node, Address: g.Address(),
		Ports: map[string]int{}, Until: g.Claim.Until, GameData: g.GameData,
	}
	view.Peer, _ = structs.SplitClaimID(g.Claim.ID)
	for _, port := range g.Ports {
		view.Ports[port.Name] = port.Number
	}
	return answer(c, view)
}

func (c *call) claim(q wire.ClaimRequest) (*structs.GameServer, error) {
	ctx, done := untilStopping(c.ctx)
	defer done()
	return rpc.MakeClaim(ctx, c.Client, q)
}

func releaseClaim(c *call) error { return write(c, rpc.Release, &structs.Named{Name: c.path("id")}) }

// allocateGameServer answers in Agones' form, its errors included.
func allocateGameServer(c *call) error {
	c.answered = structs.Errorf(structs.Invalid, "the request was refused") // unless it gets as far as a claim
	sdk.AllocationHandler(func(_ *http.Request, request wire.ClaimRequest) (g *structs.GameServer, _ error) {
		g, c.answered = c.claim(request)
		return g, c.answered
	}).ServeHTTP(c.w, c.r)
	return nil
}

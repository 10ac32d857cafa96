package httpapi

import (
	"net/http"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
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
	route{"GET /v1/containers?application" + blocking, byServers, listContainers},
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
	count := decode[struct{ Count *int }](c).Count
	if count == nil {
		c.refuse(`give the new size, as in {"Count": 3}`)
		return c.err
	}
	return write(c, rpc.Scale, &wire.Scaling{Name: c.path("name"), Count: *count})
}

func stopApplication(c *call) error {
	return write(c, rpc.Stop, &wire.Stopping{Name: c.path("name"), Force: c.boolean("force")})
}

func deleteApplication(c *call) error {
	return write(c, rpc.Stop, &wire.Stopping{Name: c.path("name"), Force: c.boolean("force"), Delete: true})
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
	Ports                          map[string]int
}

func viewContainer(c *structs.Container) containerView {
	view := containerView{
		Container: c, Phase: c.Phase(), Ready: c.Ready(), Claimed: c.Claim != nil, Draining: c.Drain != nil && !c.Ended(), Held: c.Held(),
		Ports: map[string]int{},
	}
	for _, port := range c.Ports {
		view.Ports[port.Name] = port.Number
	}
	return view
}

func listContainers(c *call) error {
	q := &wire.ContainerQuery{Application: c.query.Get("application")}
	return read(c, rpc.Containers, q, func(containers []*structs.Container) []containerView { return each(containers, viewContainer) })
}

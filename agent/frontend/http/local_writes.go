package httpapi

import (
	"net/http"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/definition"
)

var _ = declare([]route{
	{"PUT /v1/agent/service/register?replace-existing-checks", byHandler, changeLocal(registerLocalService)},
	{"PUT /v1/agent/service/deregister/{id...}", byHandler, changeLocal(deregisterLocalService)},
	{"PUT /v1/agent/service/maintenance/{id...}?enable&reason", byHandler, changeLocal(serviceMaintenance)},
	{"PUT /v1/agent/maintenance?enable&reason", byHandler, changeLocal(nodeMaintenance)},
	{"PUT /v1/agent/check/register", byHandler, changeLocal(registerLocalCheck)},
	{"PUT /v1/agent/check/deregister/{id...}", byHandler, changeLocal(deregisterLocalCheck)},
	{"PUT /v1/agent/check/pass/{id...}?note", byHandler, changeLocal(beatAs(structs.Passing))},
	{"PUT /v1/agent/check/warn/{id...}?note", byHandler, changeLocal(beatAs(structs.Warning))},
	{"PUT /v1/agent/check/fail/{id...}?note", byHandler, changeLocal(beatAs(structs.Critical))},
	{"PUT /v1/agent/check/update/{id...}", byHandler, changeLocal(updateLocalCheck)},
}...)

// changeLocal answers once the catalog has the change too, if there is a leader.
func changeLocal(change func(*call, *acl.Rights) error) func(*call) error {
	return withRights(func(c *call, rights *acl.Rights) error {
		err := change(c, rights)
		if structs.CodeOf(err) == structs.Conflict {
			return refusal{err, http.StatusInternalServerError} // as in Consul
		}
		if err == nil {
			ctx, done := untilStopping(c.ctx)
			defer done()
			c.Local.AwaitSync(ctx)
		}
		return err
	})
}

// parseBody is decode for a definition.
func parseBody[T any](c *call, parse func([]byte) (*T, error)) (def *T) {
	if body := c.jsonBody(maxJSONBytes); c.err == nil {
		def, c.err = parse(body)
	}
	return def
}

func registerLocalService(c *call, rights *acl.Rights) error {
	def, replaceChecks := parseBody(c, definition.ParseService), c.boolean("replace-existing-checks")
	if c.err != nil {
		return c.err
	}
	return c.Local.RegisterService(rights, def, replaceChecks)
}

func registerLocalCheck(c *call, rights *acl.Rights) error {
	def := parseBody(c, definition.ParseCheck)
	if c.err != nil {
		return c.err
	}
	return c.Local.RegisterCheck(rights, def)
}

func deregisterLocalService(c *call, rights *acl.Rights) error {
	return c.Local.DeregisterService(rights, c.path("id"))
}

func deregisterLocalCheck(c *call, rights *acl.Rights) error {
	return c.Local.DeregisterCheck(rights, c.path("id"))
}

func serviceMaintenance(c *call, rights *acl.Rights) error {
	return setMaintenance(c, rights, c.requiredID())
}

func nodeMaintenance(c *call, rights *acl.Rights) error { return setMaintenance(c, rights, "") }

func setMaintenance(c *call, rights *acl.Rights, serviceID string) error {
	if c.query.Get("enable") == "" {
		c.refuse("Missing value for enable: add ?enable=true or ?enable=false")
	}
	on := c.boolean("enable")
	if c.err != nil {
		return c.err
	}
	return c.Local.SetMaintenance(rights, serviceID, on, c.query.Get("reason"))
}

func beatAs(status structs.Health) func(*call, *acl.Rights) error {
	return func(c *call, rights *acl.Rights) error {
		return c.Local.Beat(rights, c.path("id"), status, c.query.Get("note"))
	}
}

func updateLocalCheck(c *call, rights *acl.Rights) error {
	update := decode[struct {
		Status structs.Health
		Output string
	}](c)
	if c.err != nil {
		return c.err
	}
	return c.Local.Beat(rights, c.path("id"), update.Status, update.Output)
}

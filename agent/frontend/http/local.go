package httpapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/definition"
)

var _ = declare([]route{
	{"GET /v1/agent/services?filter", byHandler, withRights(localServices)},
	{"GET /v1/agent/service/{id...}?hash&wait", byHandler, withRights(localService)},
	{"GET /v1/agent/checks?filter", byHandler, withRights(localChecks)},
	{"GET /v1/agent/health/service/id/{id...}?format", byHandler, withRights(localHealthByID)},
	{"GET /v1/agent/health/service/name/{service...}?format", byHandler, withRights(localHealthByName)},
}...)

func withRights(serve func(*call, *acl.Rights) error) func(*call) error {
	return func(c *call) error {
		rights, err := c.rights()
		if err != nil {
			return err
		}
		return serve(c, rights)
	}
}

func localServices(c *call, rights *acl.Rights) error {
	views := map[string]localServiceView{}
	for _, service := range c.Local.Services(rights) {
		views[service.ID] = c.viewLocalService(service)
	}
	return answerFiltered(c, views, func(view localServiceView) localServiceView {
		view.Proxy = cmp.Or(view.Proxy, &structs.Proxy{})
		return view
	})
}

func localChecks(c *call, rights *acl.Rights) error {
	views := map[string]checkView{}
	for _, check := range c.Local.Checks(rights) {
		views[check.CheckID] = viewCheck(check)
	}
	return answerFiltered(c, views, viewCheck)
}

// answerFiltered sends the views that pass ?filter, which sees each as filled makes it: with no nil pointer.
func answerFiltered[V any](c *call, views map[string]V, filled func(V) V) error {
	wanted := filterOf[V](c)
	if c.err != nil {
		return c.err
	}
	for id, view := range views {
		if matches, err := wanted.Matches(filled(view)); err != nil {
			return err
		} else if !matches {
			delete(views, id)
		}
	}
	return answer(c, views)
}

// localService blocks on a hash of the service, since the agent has no index.
func localService(c *call, rights *acl.Rights) error {
	id, timeout := c.path("id"), time.After(c.readOptions().Wait)
	if id == "register" || strings.HasPrefix(id, "deregister/") || strings.HasPrefix(id, "maintenance/") {
		c.w.Header().Set("Allow", http.MethodPut)
		return refusal{structs.Errorf(structs.Invalid, "%s takes PUT, not GET", c.r.URL.Path), http.StatusMethodNotAllowed}
	}
	if c.err != nil {
		return c.err
	}
	ctx, done := untilStopping(c.ctx)
	defer done()
	for waiting := true; ; {
		service, changed, err := c.Local.Service(rights, id)
		if err != nil {
			return err
		}
		view := c.viewLocalService(service)
		content, err := json.Marshal(view)
		if err != nil {
			return err
		}
		if view.ContentHash = fmt.Sprintf("%.8x", sha256.Sum256(content)); view.ContentHash != c.query.Get("hash") || !waiting {
			c.w.Header().Set("X-Consul-ContentHash", view.ContentHash)
			return answer(c, view)
		}
		select {
		case <-changed:
		case <-timeout:
			waiting = false
		case <-ctx.Done():
			return ctx.Err()
		}
		c.knownRights = nil // they may have changed meanwhile
		if rights, err = c.rights(); err != nil {
			return err
		}
	}
}

func localHealthByID(c *call, rights *acl.Rights) error {
	id := c.requiredID()
	if c.err != nil {
		return c.err
	}
	instances := c.Local.Instances(func(s *structs.NodeService) bool { return s.ID == id })
	if len(instances) == 0 {
		return answerHealth(c, fmt.Sprintf("ServiceId %s not found", id), localHealthView{AggregatedStatus: string(structs.Critical)})
	}
	if err := rights.Need(acl.Service, instances[0].Service.Service, acl.Read); err != nil {
		return err
	}
	view := c.viewLocalHealth(instances[0])
	return answerHealth(c, view.AggregatedStatus, view)
}

func localHealthByName(c *call, rights *acl.Rights) error {
	name := c.required("service")
	if err := cmp.Or(c.err, rights.Need(acl.Service, name, acl.Read)); err != nil {
		return err
	}
	instances := c.Local.Instances(func(s *structs.NodeService) bool { return s.Service == name })
	if len(instances) == 0 {
		return answerHealth(c, fmt.Sprintf("ServiceName %s Not Found", name), []localHealthView{})
	}
	var checks []*structs.HealthCheck
	for _, instance := range instances {
		checks = append(checks, instance.Checks...)
	}
	return answerHealth(c, aggregate(checks), each(instances, c.viewLocalHealth))
}

var healthStatuses = map[string]int{
	string(structs.Passing): http.StatusOK, string(structs.Warning): http.StatusTooManyRequests,
	string(structs.Critical): http.StatusServiceUnavailable, string(definition.Maintenance): http.StatusServiceUnavailable,
}

// answerHealth puts the outcome into the status code, for load balancers. One that is no status says what was not found.
func answerHealth[V any](c *call, outcome string, view V) error {
	format := c.oneOf("format", "text", "json")
	r, err := jsonReply(view, c.has("pretty"))
	if err := cmp.Or(c.err, err); err != nil {
		return err
	}
	if format == "text" || format == "" && strings.HasPrefix(c.r.Header.Get("Accept"), "text/plain") {
		r = textReply(http.StatusOK, outcome)
	}
	r.status = cmp.Or(healthStatuses[outcome], http.StatusNotFound)
	quoted := strconv.Quote(outcome) // it may repeat the caller's text, and a header takes no control character
	c.w.Header().Set("X-Consul-Reason", quoted[1:len(quoted)-1])
	r.send(c.w)
	return nil
}

// requiredID returns the path's ID, which must not be empty.
func (c *call) requiredID() string {
	if c.path("id") == "" {
		c.refuse("Missing ID at the end of %s", c.r.URL.Path)
	}
	return c.path("id")
}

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

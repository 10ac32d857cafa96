package fsm

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

var (
	containers = newTable("containers", func(c *structs.Container) string { return c.ID },
		func(tx *tx, c *structs.Container) { touchApplication(tx, c.Application) })
	// containersByApplication has the live containers first, then the ended ones, oldest first.
	containersByApplication = containers.by(func(c *structs.Container) string {
		if c.Ended() {
			return join(c.Application, endedPart, sortable(c.EndedAt), c.ID)
		}
		return join(c.Application, livePart, c.ID)
	})
	containersByNode = containers.by(func(c *structs.Container) string { return onNode(c.Node, c.ID) })

	countsByRevision = newTally(containers, func(c *structs.Container) (string, view.ContainerCounts) {
		return join(c.Application, sortable(c.Revision)), view.CountContainer(c)
	})
	// countsByNode is by application too, since a caller may see only some.
	countsByNode = newTally(containers, func(c *structs.Container) (string, view.ContainerCounts) {
		n := view.CountContainer(c)
		return onNode(c.Node, c.Application), view.ContainerCounts{Live: n.Live, Held: n.Held}
	})
)

const livePart, endedPart = "0", "1"

// Container returns the container with that ID, or nil.
func (s *State) Container(id string) *structs.Container { return containers.get(s, id) }

// ContainersTopic returns the topic of a query.
func ContainersTopic(q *wire.ContainerQuery) Topic {
	if q.Application == "" {
		return AllApplications
	}
	return ApplicationTopic(q.Application)
}

// Containers returns the containers that a query selects, oldest first.
func (s *State) Containers(q *wire.ContainerQuery) []*structs.Container {
	prefix := ""
	if q.Application != "" {
		prefix = under(q.Application)
	}
	selected := containersByApplication.scan(s, prefix)
	if q.Node != "" {
		selected = slices.Values(slices.DeleteFunc(s.ContainersOn(q.Node), func(c *structs.Container) bool { return q.Application != "" && c.Application != q.Application }))
	}
	return slices.SortedFunc(selected, func(a, b *structs.Container) int {
		return cmp.Or(cmp.Compare(a.CreateIndex, b.CreateIndex), cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID))
	})
}

// LiveContainers returns an application's containers that have not ended.
func (s *State) LiveContainers(application string) []*structs.Container {
	return containersByApplication.list(s, under(application, livePart))
}

// Counts sums up an application's containers that have not ended.
func (s *State) Counts(application string) view.ContainerCounts {
	return countsByRevision.total(s, under(application))
}

func (s *State) countsAt(application string, revision int) view.ContainerCounts {
	return countsByRevision.get(s, join(application, sortable(revision)))
}

func (s *State) hasLiveContainers(application string) bool {
	return containersByApplication.first(s, under(application, livePart)) != nil
}

// ContainersOn returns a node's containers, ended ones included.
func (s *State) ContainersOn(node string) []*structs.Container {
	return containersByNode.list(s, underNode(node))
}

func (s *State) liveOn(node string) []*structs.Container {
	return slices.DeleteFunc(s.ContainersOn(node), (*structs.Container).Ended)
}

// putContainer stores a container and all that follows from it. Every change goes
// through here, so this is the only place that orders a stop, and the catalog
// changes in the same command.
func putContainer(tx *tx, c *structs.Container) {
	before, template := tx.Container(c.ID), tx.TemplateOf(c)
	if !c.Ended() {
		followKeeper(tx, before, c)
	}
	c.WasReady = c.WasReady || c.Ready()
	if c.RunningSince == 0 && c.Started() {
		c.RunningSince = tx.now
	}
	if c.MayReturn() && c.SilentSince == 0 { // its node is back, and it was not reinstated
		c.Drain = new(c.Drain.And(structs.Drain{}))
	}
	if c.Stop == nil && !c.Ended() && c.Drain != nil && !c.Drain.Provisional && (c.Drain.Force || !c.Held()) {
		c.Stop = stopOrder(c, template)
	}
	if c.Stop != nil {
		c.Stop = c.Stop.Within(c.Drain.MaxGrace)
	}
	c.HeldSince = heldSince(c)
	if containers.put(tx, c) {
		recharge(tx, before, c)
		indexClaimKeys(tx, before, c)
		followPin(tx, before, c)
		advertise(tx, c, template)
		if c.Ended() && template != nil && len(template.Policies) > 0 {
			tx.touch(containerTokens)
		}
		followInMesh(tx, before, c)
		if c.VolumeDir != "" && c.Started() && (before == nil || !before.Started()) {
			followStart(tx, c)
		}
	}
}

func heldSince(c *structs.Container) structs.Time {
	switch {
	case !c.Held():
		return 0
	case c.Claim != nil:
		return c.Claim.Since
	}
	return c.RunningSince
}

func stopOrder(c *structs.Container, template *structs.Template) *structs.StopOrder {
	order := &structs.StopOrder{Grace: structs.DefaultGrace}
	switch {
	case template != nil:
		order = template.StopOrder()
	case c.DefaultStop != nil:
		*order = *c.DefaultStop
	case len(c.Ports) > 0:
		order.Delay = structs.DefaultShutdownDelay
	}
	if !c.WasReady && c.Revision != 0 { // the past of one that was adopted may be unknown
		order.Delay = 0 // nobody has learnt its address
	}
	if status := c.Process.GameStatus; status != nil {
		order.Seen = status.Version
	}
	return order
}

// drain begins the one removal path, whatever the cause.
func drain(tx *tx, c *structs.Container, d structs.Drain) {
	if d.Force && d.MaxGrace == 0 && tx.Format() >= structs.Format2 {
		d.MaxGrace = wire.ForcedGrace
	}
	if c.Drain == nil {
		accountForDrain(tx, c, d)
		c.Drain = &d
	} else if both := c.Drain.And(d); both != *c.Drain {
		c.Drain = &both
	}
	putContainer(tx, c)
}

// lose ends a container whose end nobody saw.
func lose(tx *tx, c *structs.Container, why string) {
	end(tx, c, &structs.Exit{Code: structs.ExitUnknown, Message: why})
}

// end gives a live container its final phase, and frees its room.
func end(tx *tx, c *structs.Container, exit *structs.Exit) {
	status := c.Process.GameStatus
	// A job must count this end as its index's success, which it would not for a draining container.
	if app := tx.Application(c.Application); app != nil && app.Kind == structs.Fleet &&
		status != nil && status.Allocations > 0 && exit.Code == 0 && c.Drain == nil {
		c.Drain = &structs.Drain{Reason: "its match is over"} // and so it is no crash, however short it was
	}
	switch {
	case c.Stop != nil && c.SilentSince == 0:
		c.Outcome = cmp.Or(c.Drain.Outcome, structs.PhaseStopped)
	case exit.Code == structs.ExitUnknown:
		c.Outcome = structs.PhaseLost
	case exit.Code == 0:
		c.Outcome = structs.PhaseSucceeded
	default:
		c.Outcome = structs.PhaseFailed
	}
	stoppedForFailing := c.Stop != nil && c.Outcome == structs.PhaseFailed && (status != nil || c.Drain.Evicted || c.Drain.Unhealthy)
	if stoppedForFailing {
		exit = &structs.Exit{Code: exit.Code, Message: c.Drain.Reason}
	}
	if c.Claim != nil && exit.Code == structs.ExitUnknown {
		c.LostClaim = abandonedClaim(*c.Claim)
	}
	c.Process.Exit, c.EndedAt, c.Claim, c.Notice = exit, tx.now, nil, nil
	release(tx, c)
	putContainer(tx, c)
	bookEnd(tx, c)
	if stoppedForFailing {
		accountForFailure(tx, c)
	}
	if c.VolumeDir != "" {
		followEnd(tx, c)
	}
	accountForEnd(tx, c)
}

// advertise derives a container's catalog entry. A fleet's container is listed from
// when it is first ready until it may be signalled, ends or is lost sight of; meanwhile
// its checks say whether it is ready still.
func advertise(tx *tx, c *structs.Container, template *structs.Template) {
	app := tx.Application(c.Application)
	if template == nil || app.Kind != structs.Fleet {
		return
	}
	listed := services.get(tx.State, onNode(c.Node, c.ID))
	if c.InMesh {
		defer advertiseProxy(tx, c, template)
	}
	if !c.WasReady || !c.Serving() || c.SilentSince != 0 && !tx.listsSilent(c, listed != nil) {
		removeService(tx, listed)
		return
	}
	if listed != nil && listed.Owner != structs.OwnedByContainer {
		removeService(tx, listed) // a caller took the ID first, and nobody could update its checks
	}
	if tx.Node(c.Node) == nil {
		putMember(tx, *tx.Member(c.Node)) // a caller deregistered it, and the leader has yet to notice
	}
	service := &structs.NodeService{
		Node: c.Node, ID: c.ID, Service: c.Application, Tags: template.Tags, Meta: template.Meta,
		Address: c.Address, Port: c.Port(template.ServicePort),
		Weights: structs.DefaultWeights, Owner: structs.OwnedByContainer, Connect: structs.Connect{Native: template.Port(template.ServicePort).InMesh()},
	}
	if tx.Format() >= structs.Format2 {
		service.Ports = structs.Each(c.Ports, func(p structs.LeasedPort) structs.ServicePort {
			return structs.ServicePort{Name: p.Name, Port: p.Number, Default: p.Name == template.ServicePort}
		})
	}
	if c.VolumeDir != "" { // which DNS takes for INDEX.NAME.service
		service.Tags = append(slices.Clip(service.Tags), strconv.Itoa(c.Index))
	}
	if c.Process.GameStatus != nil {
		service.Meta = c.GameServer().CatalogMeta(template.Meta)
	}
	if public := tx.publicAddress(c.Node); public != "" {
		service.TaggedAddresses = map[string]structs.ServiceAddress{"wan": {Address: public, Port: service.Port}}
	}
	advertiseAs(tx, service, c, template)
}

func advertiseAs(tx *tx, service *structs.NodeService, c *structs.Container, template *structs.Template) {
	putService(tx, service)
	for _, check := range template.ChecksOf(&c.Identity) {
		if !check.Deletable {
			advertiseGate(tx, service, c.Condition(check.Name), check.Kind())
		}
	}
	for _, gate := range template.GameGates() {
		advertiseGate(tx, service, c.Condition(gate), "sdk")
	}
}

func advertiseGate(tx *tx, service *structs.NodeService, gate structs.Condition, kind string) {
	status := structs.Critical
	if gate.True {
		status = structs.Passing
	}
	putCheck(tx, &structs.HealthCheck{
		Node: service.Node, CheckID: "container:" + service.ID + ":" + gate.Name, Name: gate.Name, Type: kind,
		Status: status, Output: gate.Message, Owner: structs.OwnedByContainer,
	}, service)
}

// StopOne removes one container of a fleet or a job, by the usual path.
var StopOne = newCommand(107, "stop one container", structs.Format2, func(tx *tx, in *wire.ContainerStop) (structs.None, error) {
	c := containers.edit(tx, in.Container)
	if c == nil {
		return structs.None{}, structs.NoSuchContainer(in.Container)
	}
	d, app := structs.Drain{Reason: "somebody has restarted it", Restart: true, Force: in.Force}, tx.Application(c.Application)
	switch {
	case c.Ended():
		return structs.None{}, structs.Errorf(structs.Conflict, "container %s has ended already; see `muster status %s`", c.ID, c.Application)
	case c.Grant != nil:
		return structs.None{}, structs.Errorf(structs.Invalid, "container %s is its own master's to stop; `muster stop %s` ends them all", c.ID, c.Application)
	case c.SilentSince != 0:
		return structs.None{}, structs.Errorf(structs.Conflict, "container %s is on node %s, which is silent; wait for it, or `muster force-leave %[2]s`", c.ID, c.Node)
	case in.Restart && c.Drain != nil && !c.Drain.Restart:
		return structs.None{}, structs.Errorf(structs.Conflict, "container %s is being removed already, since %s; `muster stop -force %[1]s` hurries that", c.ID, c.Drain.Reason)
	case !in.Restart && c.Drain != nil && app != nil && app.Kind == structs.Job && !c.Drain.Final && !app.Stopped && !in.Force:
		return structs.None{}, structs.Errorf(structs.Conflict, "container %s is being removed already, since %s, and its index runs again; stop the next one", c.ID, c.Drain.Reason)
	case !in.Restart:
		if d.Reason, d.Restart = "somebody has stopped it", false; app != nil && app.Kind == structs.Job {
			d.Outcome, d.Final = structs.PhaseFailed, true
		}
	}
	if !d.Final || c.Drain != nil || c.Attempt != app.Attempt { // or the failure of its index says so
		noteOf(tx, c, d.Reason)
	}
	drain(tx, c, d)
	return structs.None{}, nil
})

package fsm

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// UpstreamTopic covers a service's targets. It has no mark, and changes whenever one of its parts does.
func UpstreamTopic(service string) Topic {
	if peer, service := structs.SplitPeer(service); peer != "" {
		return ImportTopic(peer, service)
	}
	return Topic{kindUpstream, structs.Fold(service)}
}

var upstreamParts = []topicKind{kindService, kindConnect, kindIntentions}

// Targets returns the instances to which a node's upstreams lead. Of a large service, each node gets others.
func (s *State) Targets(q *wire.MeshQuery) (targets wire.Targets) {
	if peer, service := structs.SplitPeer(q.Service); peer != "" {
		targets.Instances = s.importedTargets(peer, service)
	} else {
		targets.Instances, targets.Note = s.registeredTargets(q.Service)
	}
	if app := s.Application(structs.Fold(q.Service)); app != nil && app.Kind == structs.Fleet {
		for _, c := range s.LiveContainers(app.Name) {
			if target := s.containerTarget(c); len(target.Ports) > 0 {
				targets.Instances = append(targets.Instances, target)
			}
		}
	}
	if len(targets.Instances) > 0 {
		targets.Note = ""
	}
	if len(targets.Instances) > wire.MaxTargets {
		hash := func(t wire.Target) uint32 {
			return crc32.ChecksumIEEE(fmt.Append(nil, t.Address, t.Ports[0].Number)) * (crc32.ChecksumIEEE([]byte(q.Node)) | 1)
		}
		slices.SortStableFunc(targets.Instances, func(a, b wire.Target) int {
			return cmp.Or(cmp.Compare(a.Standing, b.Standing), cmp.Compare(hash(a), hash(b)))
		})
		targets.Instances = targets.Instances[:wire.MaxTargets]
	}
	return targets
}

// containerTarget has no ports if the container is to get no connections.
func (s *State) containerTarget(c *structs.Container) wire.Target {
	target, t := wire.Target{Address: c.Address, Container: true}, s.Template(c.Application, c.Revision)
	if t == nil || !c.LastReady() {
		return target
	}
	if c.Drain != nil && s.Format() >= structs.Format2 { // see followInMesh
		target.Standing = wire.TargetDraining
	}
	nodeChecks := s.checksOf(c.Node, "")
	// While it is not listed, nothing in the catalog wakes its upstreams, so nothing there may count. Another may have taken its ID.
	if listed := s.Service(c.Node, c.ID); listed == nil || listed.Owner != structs.OwnedByContainer {
		target.Standing, nodeChecks = wire.TargetUnheard, nil
	}
	for _, check := range nodeChecks {
		if check.Status != structs.Passing && check.CheckID != structs.SerfCheckID {
			return target
		} else if check.Status != structs.Passing {
			target.Standing = wire.TargetUnheard
		}
	}
	for _, leased := range c.Ports {
		// Only a certificate can show that an unheard port has not passed to another program.
		if port := t.Port(leased.Name); (port.Protocol == "tcp" || port.Static != 0) && (port.InMesh() || target.Standing != wire.TargetUnheard) {
			reached := wire.TargetPort{Listens: t.ListensOn(leased), Count: port.Count, Number: leased.Number, TLS: port.InMesh()}
			if port.Name == t.ServicePort && port.To+port.Static+port.Count == 0 {
				reached.Listens = 0
			}
			target.Ports = append(target.Ports, reached)
		}
	}
	return target
}

const lacksProxy = "it has intentions, so it is reached only by mutual TLS, and none of its instances has a proxy for that"

// isRegisteredInMesh reports whether a service has a proxy, a native instance or an intention. It is then never reached plainly.
func (s *State) isRegisteredInMesh(service string) bool {
	for instance := range servicesByConnectName.scan(s, under(structs.Fold(service))) {
		if instance.Owner != structs.OwnedByContainer {
			return true
		}
	}
	return intentions.first(s, under(structs.Fold(service))) != nil
}

func registeredTarget(i view.CheckServiceNode, inMesh bool) wire.Target {
	target := wire.Target{Address: i.Address(), Ports: []wire.TargetPort{{Listens: i.Service.Port, Number: i.Service.Port, TLS: inMesh}}}
	if i.Service.Kind == structs.KindConnectProxy {
		target.Ports[0].Listens = i.Service.Proxy.LocalServicePort
	}
	for _, port := range i.Service.Ports[:min(len(i.Service.Ports), structs.MaxPorts)] {
		target.Ports = append(target.Ports, wire.TargetPort{Listens: port.Port, Number: port.Port, TLS: inMesh})
	}
	return target
}

// registeredTargets are those that callers and agents have put in the catalog.
func (s *State) registeredTargets(service string) (targets []wire.Target, whyNone string) {
	registered := func(connect bool) []view.CheckServiceNode {
		return slices.DeleteFunc(s.Instances(&wire.ServiceQuery{Service: service, Connect: connect}), func(i view.CheckServiceNode) bool {
			return i.Service.Owner == structs.OwnedByContainer
		})
	}
	instances, plain := registered(true), registered(false)
	inMesh := s.isRegisteredInMesh(service)
	if whyNone = "it has no passing instance"; !inMesh {
		instances = plain
	} else if len(instances) == 0 && len(plain) > 0 {
		whyNone = lacksProxy
	}
	for _, i := range instances {
		if i.Health() == structs.Passing && i.Service.Port != 0 {
			targets = append(targets, registeredTarget(i, inMesh))
		}
	}
	return targets, whyNone
}

// RunsInMesh reports whether a node may have a service's certificate.
func (s *State) RunsInMesh(node, service string) bool {
	return slices.ContainsFunc(s.liveOn(node), func(c *structs.Container) bool { return c.InMesh && c.Origin() == service })
}

// meshEvent starts the events about connections.
const meshEvent = "mesh: "

// ReportMesh puts failed connections in their applications' events. One that is there already only moves to the end, so that it displaces no others.
var ReportMesh = newCommand(116, "report failed connections", structs.Format2, func(tx *tx, in *wire.MeshReport) (structs.None, error) {
	const mostEvents = keptEvents / 4
	for _, f := range in.Failures {
		own, text := f.Source, fmt.Sprintf("%s could not connect to %s: %s", f.Source, f.Destination, f.Reason)
		if f.Inbound {
			own = f.Destination
		}
		ruling, app := tx.Judge(f.Source, f.Destination, false), applications.edit(tx, own)
		if app == nil || f.Reason == "" && ruling.Allowed || !slices.ContainsFunc(tx.ContainersOn(in.Node), func(c *structs.Container) bool { return c.Origin() == own }) {
			continue
		} else if f.Reason == "" {
			text = tx.describeDenial(f.Source, f.Destination, ruling)
		}
		app.Events = slices.DeleteFunc(slices.Clone(app.Events), func(e structs.Event) bool { return e.Message == meshEvent+text })
		if others := meshEvents(app); len(others) >= mostEvents {
			app.Events = slices.DeleteFunc(app.Events, func(e structs.Event) bool { return e == others[0] })
		}
		note(tx, app, "%s", meshEvent+text)
		applications.put(tx, app)
	}
	return structs.None{}, nil
})

func meshEvents(app *structs.Application) []structs.Event {
	return slices.DeleteFunc(slices.Clone(app.Events), func(e structs.Event) bool { return !strings.HasPrefix(e.Message, meshEvent) })
}

// upstreamWarnings says which of a template's upstreams would fail, however well their services ran.
func (s *State) upstreamWarnings(name string, t *structs.Template, byDefault bool) (warnings []string) {
	for _, u := range t.Upstreams {
		app := s.Application(u.Service)
		isFleet := app != nil && app.Kind == structs.Fleet
		fleet, registered := &structs.Template{}, []view.CheckServiceNode(nil)
		if isFleet {
			fleet = s.Template(app.Name, app.Revision)
		} else {
			registered = s.Instances(&wire.ServiceQuery{Service: u.Service, Connect: true})
		}
		warning := ""
		switch ruling := s.Judge(name, u.Service, byDefault); {
		case !ruling.Allowed && s.checksIntentions(u.Service):
			warning = s.describeDenial(name, u.Service, ruling)
		case isFleet && len(fleet.Ports) == 0:
			warning = fmt.Sprintf("fleet %q has no port; give it one whose to is where its program listens", u.Service)
		case isFleet || len(registered) > 0 || len(u.Failover) > 0:
		case servicesByName.first(s, under(u.Service)) == nil:
			warning = fmt.Sprintf("there is no fleet or service named %q", u.Service)
		case len(s.IntentionsTo(u.Service)) > 0:
			warning = lacksProxy
		}
		if warning != "" {
			warnings = append(warnings, fmt.Sprintf("upstream %s: %s", u.Name, warning))
		}
	}
	return warnings
}

// allowWarnings is only for a name that looks misspelt, since a caller need be neither an application nor in the catalog.
func (s *State) allowWarnings(t *structs.Template) (warnings []string) {
	for _, name := range t.MeshPort().Allow {
		if s.Application(structs.Fold(name)) != nil || name == structs.AnyService || servicesByName.first(s, under(structs.Fold(name))) != nil {
			continue
		}
		if hint := structs.DidYouMean(name, structs.Each(s.Applications(), func(app *structs.Application) string { return app.Name })); hint != "" {
			warnings = append(warnings, fmt.Sprintf("allow: there is no fleet, job or service named %q.%s", name, hint))
		}
	}
	return warnings
}

// ExplainMesh says what keeps an application from its upstreams, and which connections have lately failed.
func (s *State) ExplainMesh(name string, byDefault bool, now structs.Time) (reasons []string) {
	const lately = 2 * structs.Minute
	app := s.Application(name)
	if app == nil {
		return nil
	}
	t := cmp.Or(s.Template(name, app.Revision), &structs.Template{})
	reasons = append(s.upstreamWarnings(app.Origin(), t, byDefault), s.peerWarnings(app)...)
	for _, e := range meshEvents(app) {
		source, isDenial := deniedIn(e)
		if now < e.Time.Add(lately) && (!isDenial || source != name && !s.Judge(source, name, byDefault).Allowed) {
			reasons = append(reasons, "lately, "+strings.TrimPrefix(e.Message, meshEvent))
		}
	}
	return reasons
}

// followInMesh is for what the catalog's entry of a container does not show. Servers of format 1 would leave no such mark.
func followInMesh(tx *tx, before, c *structs.Container) {
	if before == nil || tx.Format() < structs.Format2 {
		return
	}
	isListed := func() bool { return tx.Service(c.Node, c.ID) != nil }
	if len(c.Ports) > 0 && ((before.Drain == nil) != (c.Drain == nil) && isListed() || c.InMesh && before.LastReady() != c.LastReady()) {
		tx.touch(ConnectTopic(c.Application))
	}
	if c.InMesh && c.Ended() {
		declareIntentions(tx, c.Application)
	}
}

// advertiseProxy lists a port with allow as Consul would a sidecar, if the container's own entry has another port.
func advertiseProxy(tx *tx, c *structs.Container, template *structs.Template) {
	const suffix = "-sidecar-proxy"
	own, listed, port := tx.Service(c.Node, c.ID), tx.Service(c.Node, c.ID+suffix), template.MeshPort()
	isWanted := own != nil && !own.Connect.Native && port.InMesh()
	if listed != nil && isWanted != (listed.Owner == structs.OwnedByContainer) {
		removeService(tx, listed)
	}
	if isWanted {
		advertiseAs(tx, &structs.NodeService{
			Node: c.Node, Kind: structs.KindConnectProxy, ID: c.ID + suffix, Service: own.Service + suffix, Tags: own.Tags, Address: own.Address, Port: c.Port(port.Name),
			Weights: own.Weights, Owner: own.Owner, Proxy: &structs.Proxy{DestinationServiceName: own.Service, DestinationServiceID: c.ID, LocalServicePort: port.To},
		}, c, template)
	}
}

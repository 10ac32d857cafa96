package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllImports is the topic of every peer's instances.
var AllImports = Topic{kindList, "imports"}

// PeerTopic covers all that a peer exports.
func PeerTopic(peer string) Topic { return Topic{kindImport, peer} }

// ImportTopic covers one service of a peer, with its proxies.
func ImportTopic(peer, service string) Topic {
	return Topic{kindImport, join(peer, structs.Fold(service))}
}

// TopicIn returns a topic of this cluster's catalog, or what stands for it in a peer's.
func TopicIn(peer string, own Topic) Topic {
	switch {
	case peer == "":
		return own
	case own.kind == kindService || own.kind == kindConnect:
		return ImportTopic(peer, own.name)
	}
	return PeerTopic(peer)
}

// imported is one of a peer's instances. They have a table apart, so that no write, check or session here can touch them.
type imported struct {
	Peer   string      `codec:"peer"`
	Export wire.Export `codec:"export"`
	structs.RaftIndex
}

func importKey(peer string, key wire.InstanceKey) string { return join(peer, key.Node, key.ID) }

func (i *imported) keyUnder(service string) string {
	if service == "" {
		return ""
	}
	return join(i.Peer, structs.Fold(service), structs.Fold(i.Export.Node.Node), i.Export.Service.ID)
}

var (
	imports              = newTable("imports", func(i *imported) string { return importKey(i.Peer, i.Export.Key()) }, touchImport).from(structs.Format2)
	importsByName        = imports.by(func(i *imported) string { return i.keyUnder(i.Export.Service.Service) })
	importsByConnectName = imports.by(func(i *imported) string { return i.keyUnder(i.Export.Service.ConnectName()) })
	importCounts         = newTally(imports, func(i *imported) (string, number) { return i.Peer, 1 })
	importBytes          = newTally(imports, func(i *imported) (string, number) { return i.Peer, number(structs.Weigh(&i.Export)) })
)

func touchImport(tx *tx, i *imported) {
	tx.touch(AllImports)
	tx.touch(PeerTopic(i.Peer))
	tx.touch(ImportTopic(i.Peer, i.Export.Service.Service))
	if name := i.Export.Service.ConnectName(); name != "" {
		tx.touch(ImportTopic(i.Peer, name))
	}
}

// ApplyImports returns how many were left out, since the peer is at its limit.
var ApplyImports = newCommand(165, "import a peer's instances", structs.Format2, func(tx *tx, in *wire.Imports) (leftOut int, _ error) {
	p := tx.PeeringByID(in.PeeringID)
	if !p.Stands() {
		return 0, nil
	}
	for _, key := range in.Removed {
		imports.remove(tx, imports.get(tx.State, importKey(p.Name, key)))
	}
	for _, e := range in.Put {
		row := &imported{Peer: p.Name, Export: e}
		if imports.put(tx, row) && (importCounts.get(tx.State, p.Name) > structs.MaxImports || importBytes.get(tx.State, p.Name) > structs.MaxImportBytes) {
			imports.remove(tx, row)
			leftOut++
		}
	}
	return leftOut, nil
})

// HasImport reports whether a peer's instance is stored just so.
func (s *State) HasImport(peer string, e *wire.Export) bool {
	row := imports.get(s, importKey(peer, e.Key()))
	return row != nil && reflect.DeepEqual(&row.Export, e)
}

// ImportKeys returns those of a peer's instances.
func (s *State) ImportKeys(peer string) map[wire.InstanceKey]bool {
	keys := map[wire.InstanceKey]bool{}
	for row := range imports.scan(s, under(peer)) {
		keys[row.Export.Key()] = true
	}
	return keys
}

// ImportedServices returns the names of a peer's, and how many instances they have.
func (s *State) ImportedServices(peer string) (names []string, instances int) {
	importsByName.skipScan(s, under(peer), func(row *imported) string {
		names = append(names, row.Export.Service.Service)
		return under(peer, structs.Fold(row.Export.Service.Service))
	})
	return names, int(importCounts.get(s, peer))
}

// scanImports yields a peer's instances in the catalog's form. Those of a silent peer are critical.
func (s *State) scanImports(ix *index[imported], peer string, more ...string) iter.Seq[view.CheckServiceNode] {
	return func(yield func(view.CheckServiceNode) bool) {
		p := s.Peering(peer)
		if p == nil {
			return
		}
		for row := range ix.scan(s, under(append([]string{peer}, more...)...)) {
			node, service := row.Export.Node, row.Export.Service
			node.PeerName, node.Datacenter, node.RaftIndex = peer, p.Remote.Datacenter, row.RaftIndex
			service.PeerName, service.RaftIndex = peer, row.RaftIndex
			check := &structs.HealthCheck{
				Node: node.Node, CheckID: service.ID + ":overall-check", Name: "overall-check", Status: row.Export.Status,
				ServiceID: service.ID, ServiceName: service.Service, ServiceTags: service.Tags, PeerName: peer, RaftIndex: row.RaftIndex,
			}
			if p.State == structs.PeeringFailing {
				check.Status, check.Output = structs.Critical, fmt.Sprintf("peer %s is silent; see `muster peering list`", peer)
			}
			if !yield(view.CheckServiceNode{Node: &node, Service: &service, Checks: []*structs.HealthCheck{check}}) {
				return
			}
		}
	}
}

func (s *State) importedInstances(q *wire.ServiceQuery) []view.CheckServiceNode {
	named := importsByName
	if q.Connect {
		named = importsByConnectName
	}
	return slices.DeleteFunc(slices.Collect(s.scanImports(named, q.Peer, structs.Fold(q.Service))), func(i view.CheckServiceNode) bool { return !q.Matches(i) })
}

func (s *State) allImported(filter *wire.NodeFilter) []view.CheckServiceNode {
	return slices.DeleteFunc(slices.Collect(s.scanImports(&imports.index, filter.Peer)), func(i view.CheckServiceNode) bool { return !filter.Matches(i.Node) })
}

func (s *State) importedNodes(filter *wire.NodeFilter) []*structs.Node {
	all := structs.Each(s.allImported(filter), func(i view.CheckServiceNode) *structs.Node { return i.Node })
	return slices.CompactFunc(all, func(a, b *structs.Node) bool { return structs.Fold(a.Node) == structs.Fold(b.Node) })
}

func (s *State) importedOn(q *wire.NodeQuery) (n view.NodeServices) {
	for i := range s.scanImports(&imports.index, q.Peer, structs.Fold(q.Name)) {
		n.Node, n.Services, n.Checks = i.Node, append(n.Services, i.Service), append(n.Checks, i.Checks...)
	}
	return n
}

func (s *State) importedTags(filter *wire.NodeFilter) map[string][]string {
	tags := map[string][]string{}
	for _, i := range s.allImported(filter) {
		tags[i.Service.Service] = append(tags[i.Service.Service], i.Service.Tags...)
	}
	for name := range maps.Keys(tags) {
		tags[name] = slices.Compact(slices.Sorted(slices.Values(tags[name])))
	}
	return tags
}

func (s *State) importedChecks(q *wire.CheckQuery) (found []*structs.HealthCheck) {
	instances := s.scanImports(&imports.index, q.Peer)
	if q.Service != "" {
		instances = s.scanImports(importsByName, q.Peer, structs.Fold(q.Service))
	}
	for i := range instances {
		if i.Health() == cmp.Or(q.Status, i.Health()) && i.Node.HasMeta(q.NodeMeta) {
			found = append(found, i.Checks...)
		}
	}
	return found
}

// importedTargets has none while the peer is silent.
func (s *State) importedTargets(peer, service string) (targets []wire.Target) {
	if p := s.Peering(peer); p == nil || p.State == structs.PeeringFailing {
		return nil
	}
	for _, ix := range []*index[imported]{importsByName, importsByConnectName} {
		for row := range ix.scan(s, under(peer, structs.Fold(service))) {
			if e := &row.Export; e.Target != nil && (ix == importsByConnectName) == (e.Service.ConnectName() != "") {
				targets = append(targets, *e.Target)
			}
		}
	}
	return targets
}

// PeersOf returns those that an application names.
func (s *State) PeersOf(application string) []string {
	app := s.Application(application)
	if app == nil {
		return nil
	}
	t := cmp.Or(s.Template(app.Name, app.Revision), &structs.Template{})
	names := slices.Concat(app.ExportTo, app.ClaimsFrom, t.Resolved.TemplatePeers)
	for _, u := range t.Upstreams {
		names = append(names, u.Failover...)
	}
	for _, caller := range t.MeshPort().Allow {
		if peer, _ := structs.SplitPeer(structs.Fold(caller)); peer != "" {
			names = append(names, peer)
		}
	}
	if slices.Contains(names, structs.AnyPeer) {
		names = append(names, structs.Each(s.Peerings(), func(p *structs.Peering) string { return p.Name })...)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == structs.AnyPeer })
}

// peerWarnings is for the peers that an application names in vain.
func (s *State) peerWarnings(app *structs.Application) (warnings []string) {
	for _, name := range s.PeersOf(app.Name) {
		if s.Peering(name) == nil {
			warnings = append(warnings, fmt.Sprintf("there is no peer %q; `muster peering list` lists them", name))
		}
	}
	for _, u := range cmp.Or(s.Template(app.Name, app.Revision), &structs.Template{}).Upstreams {
		for _, peer := range u.Failover {
			if s.Peering(peer).Stands() && importsByName.first(s, under(peer, u.Service)) == nil {
				warnings = append(warnings, fmt.Sprintf("upstream %s: peer %s exports no instance of %q to this cluster", u.Name, peer, u.Service))
			}
		}
	}
	return warnings
}

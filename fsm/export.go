package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// ExportsEntry is the topic of the exported-services entry.
var ExportsEntry = Topic{kindList, "exported services"}

const exportsKey = "default"

var (
	exports = newTable("exported services", func(*structs.ExportedServices) string { return exportsKey },
		func(tx *tx, _ *structs.ExportedServices) { tx.touch(ExportsEntry) }).from(structs.Format2)
	fleetsWithPeers = applications.by(func(app *structs.Application) string {
		if len(app.ExportTo)+len(app.ClaimsFrom) == 0 {
			return ""
		}
		return app.Name
	})
)

// ExportedServices returns the entry, or nil.
func (s *State) ExportedServices() *structs.ExportedServices { return exports.get(s, exportsKey) }

// SaveExports reports false if the entry is not at the expected index.
var SaveExports = newCommand(164, "save the exported services", structs.Format2, func(tx *tx, in *wire.ExportsSaving) (bool, error) {
	before := tx.ExportedServices()
	switch {
	case in.Expect != nil && *in.Expect != cmp.Or(before, &structs.ExportedServices{}).ModifyIndex:
		return false, nil
	case in.Entry == nil:
		exports.remove(tx, before)
	default:
		exports.put(tx, in.Entry)
	}
	return true, nil
})

// Exports returns what the entry and the fleets export, by name.
func (s *State) Exports() []structs.ExportedService {
	peers := map[string][]string{}
	for _, e := range cmp.Or(s.ExportedServices(), &structs.ExportedServices{}).Services {
		peers[e.Name] = append(peers[e.Name], e.Peers...)
	}
	for app := range fleetsWithPeers.scan(s, "") {
		if len(app.ExportTo) > 0 {
			peers[app.Name] = append(peers[app.Name], app.ExportTo...)
		}
	}
	return structs.Each(slices.Sorted(maps.Keys(peers)), func(name string) structs.ExportedService {
		return structs.ExportedService{Name: name, Peers: slices.Compact(slices.Sorted(slices.Values(peers[name])))}
	})
}

// ExportSet has the folded names of the services that one peer gets, or "*".
type ExportSet map[string]bool

// ExportsTo returns the set of a peer.
func (s *State) ExportsTo(peer string) ExportSet {
	set := ExportSet{}
	for _, e := range s.Exports() {
		if structs.NamesPeer(e.Peers, peer) {
			set[e.Name] = true
		}
	}
	return set
}

// Has covers a service's proxies too.
func (set ExportSet) Has(s *structs.NodeService) bool {
	name := structs.Fold(s.Service)
	return set[name] || set[structs.AnyService] && name != structs.ServerService || set[structs.Fold(s.ConnectName())]
}

// FleetsOpenTo returns those that take a peer's claims, in order.
func (s *State) FleetsOpenTo(peer string) (names []string) {
	for app := range fleetsWithPeers.scan(s, "") {
		if structs.NamesPeer(app.ClaimsFrom, peer) && len(names) < structs.MaxExportedServices {
			names = append(names, app.Name)
		}
	}
	return names
}

// InstanceKeys returns those of a service and its proxies, or for "*" of all.
func (s *State) InstanceKeys(service string) (keys []wire.InstanceKey) {
	if service == structs.AnyService {
		return s.instanceKeys(&services.index, "")
	}
	return append(s.instanceKeys(servicesByName, under(service)), s.instanceKeys(servicesByConnectName, under(service))...)
}

// InstanceKeysOn returns those of a node.
func (s *State) InstanceKeysOn(node string) []wire.InstanceKey {
	return s.instanceKeys(&services.index, underNode(node))
}

func (s *State) instanceKeys(ix *index[structs.NodeService], prefix string) (keys []wire.InstanceKey) {
	for service := range ix.scan(s, prefix) {
		keys = append(keys, wire.InstanceKey{Node: structs.Fold(service.Node), ID: service.ID})
	}
	return keys
}

// Export returns an instance as a peer with that set gets it, or nil if it does not.
func (s *State) Export(key wire.InstanceKey, set ExportSet) *wire.Export {
	service := s.Service(key.Node, key.ID)
	if service == nil || !set.Has(service) {
		return nil
	}
	i := view.CheckServiceNode{Node: s.Node(key.Node), Service: service, Checks: slices.Concat(s.checksOf(key.Node, ""), s.checksOf(key.Node, key.ID))}
	e := &wire.Export{Node: *i.Node, Service: *service, Status: i.Health()}
	e.Node.RaftIndex, e.Service.RaftIndex = structs.RaftIndex{}, structs.RaftIndex{}
	if p := service.Proxy; p != nil { // its upstreams and settings are this cluster's business
		e.Service.Proxy = &structs.Proxy{DestinationServiceName: p.DestinationServiceName, DestinationServiceID: p.DestinationServiceID, LocalServicePort: p.LocalServicePort}
	}
	switch c := s.Container(key.ID); {
	case e.Status != structs.Passing:
	case service.Owner == structs.OwnedByContainer && c != nil:
		e.Target = new(s.containerTarget(c))
	case service.Owner != structs.OwnedByContainer && service.Port != 0 && (service.ConnectName() != "" || !s.isRegisteredInMesh(service.Service)):
		e.Target = new(registeredTarget(i, service.ConnectName() != ""))
	}
	return e
}

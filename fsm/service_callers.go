package fsm

import (
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Callers lists, by name, the fleets and jobs that have an upstream to a service, and those whom its events say it has denied.
func (s *State) Callers(authz view.Authorizer, service string, byDefault bool) []view.ServiceCaller {
	service = structs.Fold(service)
	found := map[string]view.ServiceCaller{}
	leadsHere := func(u structs.MeshUpstream) bool { return structs.Fold(u.Service) == service }
	for app := range applications.scan(s, "") {
		if t := s.Template(app.Name, app.Revision); t != nil && app.Run == nil && authz.SeesQueue(app.Queue) && slices.ContainsFunc(t.Upstreams, leadsHere) {
			found[app.Name] = view.ServiceCaller{Name: app.Name, Kind: app.Kind}
		}
	}
	if app := s.Application(service); app != nil && authz.SeesQueue(app.Queue) {
		for _, e := range meshEvents(app) {
			if source, isDenial := deniedIn(e); isDenial && source != service { // its own denial is by another service
				found[source] = view.ServiceCaller{Name: source, Kind: found[source].Kind, DeniedAt: e.Time}
			}
		}
	}
	isGuarded := s.checksIntentions(service)
	return structs.Each(slices.Sorted(maps.Keys(found)), func(name string) view.ServiceCaller {
		caller := found[name]
		caller.Allowed = !isGuarded || s.Judge(name, service, byDefault).Allowed
		return caller
	})
}

// checksIntentions reports whether a service is reached through the mesh. Any other takes every connection.
func (s *State) checksIntentions(service string) bool {
	if app := s.Application(service); app != nil && app.Kind == structs.Fleet {
		return s.Template(app.Name, app.Revision).MeshPort().InMesh()
	}
	return len(s.Instances(&wire.ServiceQuery{Service: service, Connect: true})) > 0
}

// denial begins each sentence about a connection that is turned away.
func denial(source, destination string) string { return source + " is denied by " + destination }

// deniedIn returns the source of one of the mesh's events, and whether that was turned away.
func deniedIn(e structs.Event) (source string, isDenial bool) {
	text := strings.TrimPrefix(e.Message, meshEvent)
	source, _, _ = strings.Cut(text, " ")
	return source, strings.HasPrefix(text, denial(source, ""))
}

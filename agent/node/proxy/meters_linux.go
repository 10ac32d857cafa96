package proxy

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/muster-cluster/muster/structs/wire"
)

// meters counts traffic until the agent takes the counts. Its zero value is ready.
type meters struct {
	mu       sync.Mutex
	byRoute  map[Route]*meter
	failures []wire.MeshFailure
}

type meter struct {
	all   *meters
	route Route
	// users is guarded by all's lock.
	users                                     int
	connected, denied, failed, sent, received atomic.Int64
}

// open returns a route's meter, which is kept at least until it is closed.
func (ms *meters) open(route Route) *meter {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byRoute == nil {
		ms.byRoute = map[Route]*meter{}
	} else if ms.byRoute[route] == nil && len(ms.byRoute) >= MaxRoutes {
		route = Route{Source: Others, Destination: Others, Inbound: route.Inbound}
	}
	if ms.byRoute[route] == nil {
		ms.byRoute[route] = &meter{all: ms, route: route}
	}
	ms.byRoute[route].users++
	return ms.byRoute[route]
}

func (m *meter) close() {
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	m.users--
}

// unidentified counts a caller that had no certificate of the mesh.
func (ms *meters) unidentified(destination string) {
	m := ms.open(Route{Source: "(unknown)", Destination: destination, Inbound: true})
	m.denied.Add(1)
	m.close()
}

func (m *meter) deny() {
	m.denied.Add(1)
	m.report("")
}

func (m *meter) fail(err error) {
	m.failed.Add(1)
	m.report(fmt.Sprintf("%.300s", err))
}

func (m *meter) report(reason string) {
	m.all.mu.Lock()
	defer m.all.mu.Unlock()
	f := wire.MeshFailure{Source: m.route.Source, Destination: m.route.Destination, Inbound: m.route.Inbound, Reason: reason}
	if len(m.all.failures) < wire.MaxMeshFailures && !slices.Contains(m.all.failures, f) {
		m.all.failures = append(m.all.failures, f)
	}
}

func (ms *meters) take() *Stats {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	stats := &Stats{Failures: ms.failures}
	for route, m := range ms.byRoute {
		if t := (Traffic{route, m.connected.Swap(0), m.denied.Swap(0), m.failed.Swap(0), m.sent.Swap(0), m.received.Swap(0)}); t != (Traffic{Route: route}) {
			stats.Traffic = append(stats.Traffic, t)
		} else if m.users == 0 {
			delete(ms.byRoute, route)
		}
	}
	ms.failures = nil
	return stats
}

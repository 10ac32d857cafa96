package peering

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// Status returns a peering with the state of its link. Only a leader knows that, so for any other server l is nil.
func (l *Leader) Status(state *fsm.State, p *structs.Peering) view.Peering {
	v := view.Peering{
		ID: p.ID, Name: p.Name, Meta: p.Meta, State: p.State, PeerID: p.PeerID, PeerServerAddresses: p.Remote.Addresses, RaftIndex: p.RaftIndex,
		Remote: view.PeeringRemote{Datacenter: p.Remote.Datacenter},
	}
	if !p.Stands() {
		v.Trouble = v.Diagnose("")
		return v
	}
	s := &v.StreamStatus
	v.Remote.Fleets, s.ExportedServices = p.Remote.Fleets, slices.Sorted(maps.Keys(state.ExportsTo(p.Name)))
	if s.ImportedServices, s.ImportedInstances = state.ImportedServices(p.Name); l == nil {
		return v
	}
	known := l.peer(p.ID)
	s.Connected, s.Lag = known.link != nil, structs.Duration(known.lag().Round(10*time.Microsecond))
	v.Trouble = v.Diagnose(known.problem)
	s.LastHeartbeat, s.LastReceive, s.LastSend = timeOf(known.lastPong), timeOf(known.lastRead), timeOf(known.lastSent)
	return v
}

func timeOf(t time.Time) structs.Time {
	if t.IsZero() {
		return 0
	}
	return structs.TimeOf(t)
}

// lag is the last heartbeat's round trip, or longer if the next is overdue. A peer answers one only after it has stored what came before.
func (p *peer) lag() time.Duration {
	if p.link == nil {
		return time.Since(p.heard)
	}
	return max(p.roundTrip, time.Since(cmp.Or(p.lastPong, p.link.began))-heartbeatInterval)
}

var (
	upGauge       = prometheus.NewDesc("muster_peering_up", "1 if the leader has a link with the peer, and its exports are current.", []string{"peer"}, nil)
	lagGauge      = prometheus.NewDesc("muster_peering_lag_seconds", "Time for the peer to store what it is sent and say so, or since it last did.", []string{"peer"}, nil)
	importedGauge = prometheus.NewDesc("muster_peering_imported_instances", "Instances that the peer exports to this cluster.", []string{"peer"}, nil)

	spilledClaims = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "muster_spilled_claims_total", Help: "Claims that were sent to a peer, by result: granted, refused or unknown.",
	}, []string{"result"})
)

// Collect gives the gauges of each peering.
func (l *Leader) Collect(out chan<- prometheus.Metric) {
	state := l.FSM.State()
	for _, p := range state.Peerings() {
		s, up := l.Status(state, p).StreamStatus, 0.0
		if s.Connected && p.State == structs.PeeringActive {
			up = 1
		}
		out <- prometheus.MustNewConstMetric(upGauge, prometheus.GaugeValue, up, p.Name)
		out <- prometheus.MustNewConstMetric(lagGauge, prometheus.GaugeValue, s.Lag.Std().Seconds(), p.Name)
		out <- prometheus.MustNewConstMetric(importedGauge, prometheus.GaugeValue, float64(s.ImportedInstances), p.Name)
	}
}

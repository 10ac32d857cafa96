// Package server wires up the part of an agent that takes part in Raft: the consensus node, the
// endpoints and, for each term as the leader, the loops that keep members and work in order.
package server

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/audit"
	"github.com/muster-cluster/muster/server/autoscale"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/dispatch"
	"github.com/muster-cluster/muster/server/drainer"
	"github.com/muster-cluster/muster/server/endpoints"
	"github.com/muster-cluster/muster/server/gc"
	"github.com/muster-cluster/muster/server/membership"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/server/peering"
	"github.com/muster-cluster/muster/server/planner"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/server/secrets"
	"github.com/muster-cluster/muster/server/sessions"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// Config is what a server needs from its agent.
type Config struct {
	NodeID     string
	Datacenter string
	// Listener is the server port, and Advertise is how others reach it.
	Listener  net.Listener
	Advertise netip.AddrPort
	// Dir holds the log and snapshots. If it is empty they are kept in memory.
	Dir string
	// Expect is how many servers form a new cluster, or 0 to wait to be added to one.
	Expect     int
	Raft       consensus.Tuning
	Membership membership.Gossip
	// Keys is nil on an open cluster.
	Keys *keys.Identity
	// IsAdminToken knows the tokens that came with the keys. It is nil on an open cluster, where all may do all.
	IsAdminToken func(secret string) bool
	// Audit has those of structs.AuditOptions that are wanted.
	Audit      []string
	Registries registry.Settings
	// Scalers are the webhooks and Prometheus servers outside the cluster that fleets may name.
	Scalers autoscale.Allowed
	// Client reaches the other servers.
	Client *rpc.Client
	Logger *slog.Logger
}

// Server is one member of the Raft cluster.
type Server struct {
	*endpoints.Server
	cfg      Config
	mux      *rpc.Mux
	handlers *rpc.Server
	trail    *audit.Trail
	peers    peering.Listener
}

// New opens the server's storage and starts Raft. Run must follow.
func New(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, handlers: rpc.NewServer(), mux: rpc.NewMux(cfg.Listener, net.TCPAddrFromAddrPort(cfg.Advertise), cfg.Keys)}
	node, err := consensus.New(consensus.Config{
		NodeID: cfg.NodeID, Listener: s.mux.Listener(rpc.ProtocolRaft), Dir: cfg.Dir, Expect: cfg.Expect, Tuning: cfg.Raft,
		Membership: cfg.Membership, Keys: cfg.Keys, Client: cfg.Client, Logger: cfg.Logger,
	})
	if err != nil {
		return nil, err
	}
	s.trail, s.peers.Node = audit.New(node, cfg.Audit), node
	s.Server = endpoints.Bind(s.handlers, node, endpoints.Config{
		Datacenter: cfg.Datacenter, Gossip: cfg.Membership, Keys: cfg.Keys, IsAdminToken: cfg.IsAdminToken, Registries: cfg.Registries, Audit: s.trail,
		Scalers: cfg.Scalers,
	})
	return s, nil
}

// Records counts what this server stores.
func (s *Server) Records() int { return s.FSM.State().Records() }

// Handlers lets the agent call its own server without the network.
func (s *Server) Handlers() *rpc.Server { return s.handlers }

// Run serves until ctx ends, a file turns out to be damaged, or the state machine meets an entry that it cannot read.
func (s *Server) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.mux.Serve(ctx) })
	group.Go(func() error { return s.handlers.Serve(ctx, s.mux.Listener(rpc.ProtocolGRPC)) })
	group.Go(func() error { s.peers.Serve(ctx, s.mux.Listener(rpc.ProtocolPeering), true); return nil })
	group.Go(func() error { s.peers.Serve(ctx, s.mux.Listener(rpc.ProtocolRelayedPeering), false); return nil })
	group.Go(func() error { return s.Node.Run(ctx, s.lead) })
	group.Go(func() error { membership.DropRemoved(ctx, s.FSM, s.cfg.Keys); return nil })
	return group.Wait()
}

// lead runs the leader's loops until the term ends.
func (s *Server) lead(term *consensus.Term) {
	members := membership.NewLeader(term, s.cfg.Membership, s.cfg.Keys, s.cfg.Client)
	if !term.Retry("take over", members.Record) { // before anybody reads
		return
	}
	dispatcher, plans, timers := dispatch.New(s.FSM.State), planner.New(planner.RandomID), sessions.New()
	allocator := claims.NewAllocator(s.FSM.State, dispatcher.Reaches)
	allocator.OnDemand = plans.SetWaiting
	scalers := autoscale.New(s.cfg.Scalers, dispatcher.Call)
	counters := metrics.NewCounters()
	history := metrics.NewHistory(dispatcher.Call, counters)
	peers := peering.NewLeader(term, peering.Config{CA: s.CA(), Claims: allocator})
	s.FSM.Observe(func(changes []fsm.Change) {
		peers.Observe(changes)
		counters.Observe(s.FSM.State(), changes)
		dispatcher.Observe(changes)
		allocator.Observe(changes)
		scalers.Observe(changes)
		plans.Observe(s.FSM.State(), changes)
		timers.Observe(changes)
		members.Observe(changes)
	})
	defer s.FSM.Observe(nil)
	for _, session := range s.FSM.State().Sessions(&wire.SessionQuery{}) {
		timers.Start(session)
	}
	s.trail.Begin()
	term.Ready()
	s.SetLeader(&endpoints.Leader{
		Term: term, Members: members, Dispatcher: dispatcher, Claims: allocator, Sessions: timers, Masters: plans.External, Counters: counters, History: history, Peers: peers,
		Totals: &metrics.Totals{Call: dispatcher.Call},
	})
	defer s.SetLeader(nil)
	s.peers.Leader.Store(peers)
	defer s.peers.Leader.Store(nil)

	var loops sync.WaitGroup
	loops.Go(members.Announce)
	loops.Go(func() { plans.Run(term) })
	loops.Go(func() { history.Run(term.Ctx, s.FSM.State, term.Now) })
	loops.Go(func() { scalers.Run(term) })
	loops.Go(members.Run)
	loops.Go(peers.Run)
	loops.Go(members.HandOverIfCutOff)
	loops.Go(func() { gc.Run(term) })
	loops.Go(func() { s.trail.Run(term) })
	loops.Go(func() { secrets.Sealer{Keys: s.cfg.Keys}.Run(term) })
	loops.Go(func() { drainer.Run(term) })
	loops.Go(func() { drainer.MoveVolumes(term) })
	loops.Go(func() {
		allocator.Run(term.Ctx, func(r *wire.ClaimRound) { commit(term, "offer claims", fsm.ApplyClaims, r) })
	})
	loops.Go(func() {
		timers.Run(term.Ctx, func(ids []string) bool { return commit(term, "expire sessions", fsm.ExpireSessions, &ids) })
	})
	loops.Go(func() {
		dispatcher.WatchLiveness(term.Ctx, func(node string) bool {
			s.Log.Warn("node is silent, and takes no work or claims", "node", node)
			return commit(term, "mark a node silent", fsm.Silence, &structs.Named{Name: node})
		})
	})
	loops.Wait()
}

// commit reports whether a loop's decision is in the log.
func commit[In, Out any](term *consensus.Term, step string, command *fsm.Command[In, Out], in *In) bool {
	_, err := consensus.Decide(term.Ctx, term, command, in)
	return !term.Failed(step, err)
}

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("muster_"+name, help, labels, nil)
}

var (
	rowsGauge       = gauge("state_rows", "Records in each table of the state.", "table")
	containersGauge = gauge("containers", "Containers that have not ended, by phase.", "phase")
	waitingGauge    = gauge("scheduler_waiting_applications", "Applications that wait for containers.")
	cpuGauge        = gauge("cpu_cores", "Cores that the nodes offer, and that are granted.", "kind")
	memoryGauge     = gauge("memory_bytes", "Memory that the nodes offer, and that is granted.", "kind")
)

// Collect reads the gauges off Raft and the state when they are asked for. It is a prometheus.CollectorFunc.
func (s *Server) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	s.Node.Collect(out)
	if peers := s.peers.Leader.Load(); peers != nil {
		peers.Collect(out)
	}
	state := s.FSM.State()
	for table, rows := range state.TableSizes() {
		set(rowsGauge, float64(rows), table)
	}
	phases := map[structs.Phase]float64{structs.PhasePending: 0, structs.PhaseStarting: 0, structs.PhaseRunning: 0, structs.PhaseStopping: 0, structs.PhaseUnknown: 0}
	waiting := 0.0
	for _, app := range state.Applications() {
		for _, c := range state.LiveContainers(app.Name) {
			phases[c.Phase()]++
		}
		if app.Waiting != "" {
			waiting++
		}
	}
	for phase, count := range phases {
		set(containersGauge, count, string(phase))
	}
	set(waitingGauge, waiting)

	var offered, granted structs.Resources
	for _, w := range state.Workers() {
		offered, granted = offered.Plus(w.Capacity), granted.Plus(w.Used)
	}
	for kind, r := range map[string]structs.Resources{"offered": offered, "granted": granted} {
		set(cpuGauge, float64(r.CPU)/float64(structs.Core), kind)
		set(memoryGauge, float64(r.Memory), kind)
	}
}

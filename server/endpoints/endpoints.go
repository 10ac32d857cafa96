// Package endpoints answers the methods of package rpc: a write by a command in the log, a read from the
// state, and the rest from the leader's loops. A follower forwards nothing: it tells the caller where the leader is.
package endpoints

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/server/autoscale"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/server/dispatch"
	"github.com/muster-cluster/muster/server/masters"
	"github.com/muster-cluster/muster/server/membership"
	"github.com/muster-cluster/muster/server/metrics"
	"github.com/muster-cluster/muster/server/peering"
	"github.com/muster-cluster/muster/server/registry"
	"github.com/muster-cluster/muster/server/sessions"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

// Config is what the endpoints need beside Raft.
type Config struct {
	Datacenter string
	Gossip     membership.Gossip
	Registries registry.Settings
	Scalers    autoscale.Allowed
	// Keys is nil on an open cluster, and so is IsAdminToken, which knows the tokens that came with the keys.
	Keys         *keys.Identity
	IsAdminToken func(secret string) bool
	Audit        rpc.Auditor
}

// Server is the endpoints of one server.
type Server struct {
	*consensus.Node
	cfg      Config
	handlers *rpc.Server
	auth     *authenticator
	leading  atomic.Pointer[Leader]
}

// Leader is the loops of one term that answer calls.
type Leader struct {
	*consensus.Term
	Members    *membership.Leader
	Dispatcher *dispatch.Dispatcher
	Claims     *claims.Allocator
	Sessions   *sessions.Timers
	Masters    *masters.Masters
	Counters   *metrics.Counters
	History    *metrics.History
	Totals     *metrics.Totals
	Peers      *peering.Leader
}

// SetLeader says which term's loops to use, or with nil that there is none.
func (s *Server) SetLeader(l *Leader) { s.leading.Store(l) }

// leader returns nil unless this server is ready to act as the leader.
func (s *Server) leader() *Leader {
	if l := s.leading.Load(); l != nil && l.Current() {
		return l
	}
	return nil
}

// asLeader runs work with a context that also ends with the term, and
// redirects the caller if there is none or it ends first.
func (s *Server) asLeader(ctx context.Context, work func(context.Context, *Leader) error) error {
	l := s.leader()
	if l == nil {
		return s.Redirect()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.Ctx, cancel)()
	err := work(ctx, l)
	if err != nil && l.Ctx.Err() != nil {
		return s.Redirect()
	}
	return err
}

// Bind says how each method is answered.
func Bind(handlers *rpc.Server, node *consensus.Node, cfg Config) *Server {
	s := &Server{Node: node, cfg: cfg, handlers: handlers}
	s.auth = &authenticator{Server: s}
	handlers.SetAuthenticator(s.auth)
	handlers.SetAuditor(cfg.Audit)
	handlers.SetLeader(node.LeaderAddress)
	s.bindCluster()
	s.bindRights()
	s.bindOperator()
	s.bindCatalog()
	s.bindLocal()
	s.bindKV()
	s.bindSessions()
	s.bindWork()
	s.bindBatch()
	s.bindExternal()
	s.bindClaims()
	s.bindNode()
	s.bindScaling()
	s.bindVolumes()
	s.bindSecrets()
	s.bindMesh()
	s.bindPeering()
	s.bindQueries()
	s.bindSummaries()
	return s
}

func always[Q any](topic fsm.Topic) func(*Q) fsm.Topic { return func(*Q) fsm.Topic { return topic } }

func byName(topic func(string) fsm.Topic) func(*structs.Named) fsm.Topic {
	return func(q *structs.Named) fsm.Topic { return topic(q.Name) }
}

func whole[R any](list func(*fsm.State) R) func(*fsm.State, *structs.None) R {
	return func(state *fsm.State, _ *structs.None) R { return list(state) }
}

// serveWrite answers a method with one command in the log.
func serveWrite[Q, R any](s *Server, m rpc.Write[Q, R], command *fsm.Command[Q, R]) {
	servePreparedWrite(s, m, command, func(context.Context, *rpc.Caller, *Q) error { return nil })
}

// servePreparedWrite first lets prepare add what the state machine cannot work out, such
// as a new ID. It may run again for the same request, if the leader changes.
func servePreparedWrite[Q, R any](s *Server, m rpc.Write[Q, R], command *fsm.Command[Q, R], prepare func(context.Context, *rpc.Caller, *Q) error) {
	m.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[Q]) (reply R, _ rpc.Meta, err error) {
		if err := prepare(ctx, req.Caller, req.Body); err != nil {
			if record := req.Audit(); record != nil {
				record.SetOutcome(err)
				s.cfg.Audit.Count(*record)
			}
			return reply, rpc.Meta{}, err
		}
		reply, err = consensus.Propose(ctx, s.Node, command, headerOf(req), req.Body)
		return reply, rpc.Meta{}, err
	})
}

// headerOf is for the command that a write becomes.
func headerOf[Q any](req *rpc.Request[Q]) fsm.Header {
	return fsm.Header{Call: req.Call, Audit: req.Audit()}
}

// serveMembership is serveOnLeader for a method of the members' loop.
func serveMembership[Q, R any](s *Server, m rpc.LeaderCall[Q, R], answer func(*membership.Leader, context.Context, *Q) (R, error)) {
	serveOnLeader(s, m, func(l *Leader, ctx context.Context, q *Q) (R, error) { return answer(l.Members, ctx, q) })
}

func serveOnLeader[Q, R any](s *Server, m rpc.LeaderCall[Q, R], answer func(*Leader, context.Context, *Q) (R, error)) {
	m.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[Q]) (reply R, _ rpc.Meta, err error) {
		err = s.asLeader(ctx, func(ctx context.Context, l *Leader) (err error) {
			reply, err = answer(l, ctx, req.Body)
			return err
		})
		return reply, rpc.Meta{}, err
	})
}

// serveRead answers a method with a query of the state, blocking on the query's topic.
func serveRead[Q, R any](s *Server, m rpc.Read[Q, R], query func(*fsm.State, *Q) R, topic func(*Q) fsm.Topic) {
	m.Bind(s.handlers, reader(s, query, topic))
}

func reader[Q, R any](s *Server, query func(*fsm.State, *Q) R, topic func(*Q) fsm.Topic) rpc.Handler[Q, R] {
	return func(ctx context.Context, req *rpc.Request[Q]) (reply R, _ rpc.Meta, _ error) {
		t := topic(req.Body)
		state, err := s.readableState(ctx, t, req.Options)
		if err != nil {
			return reply, rpc.Meta{}, err
		}
		meta := rpc.Meta{
			Epoch: state.Epoch(), Index: state.IndexOf(t),
			KnownLeader: s.LeaderAddress() != "", LastContact: max(s.LastContact(), 0),
		}
		if meta.Unchanged = meta.Index == req.Options.Have && meta.Epoch == req.Options.Epoch; !meta.Unchanged {
			reply = query(state, req.Body)
		}
		return reply, meta, nil
	}
}

// readableState returns a state that is as fresh as the options ask for.
func (s *Server) readableState(ctx context.Context, topic fsm.Topic, opts rpc.Options) (*fsm.State, error) {
	if opts.Consistency == rpc.Stale {
		if !s.CaughtUp() {
			return nil, s.Redirect()
		}
		err := awaitChange(ctx, s.Node, topic, opts, nil)
		return s.FSM.State(), err
	}
	l := s.leader()
	if l == nil {
		return nil, s.Redirect()
	}
	if err := awaitChange(ctx, s.Node, topic, opts, l.Ctx.Done()); err != nil {
		return nil, err
	}
	if opts.Consistency == rpc.Consistent {
		if err := l.Confirm(ctx); err != nil {
			return nil, err
		}
	}
	return s.FSM.State(), nil
}

// awaitChange returns once the topic's index is past opts.After, or the wait is over.
func awaitChange(ctx context.Context, node *consensus.Node, topic fsm.Topic, opts rpc.Options, deposed <-chan struct{}) error {
	if opts.Wait <= 0 {
		return nil
	}
	timeout := time.NewTimer(min(opts.Wait, rpc.MaxWait))
	defer timeout.Stop()
	for over := false; !over; {
		changed, done := node.FSM.Watch(topic)
		var err error
		state := node.FSM.State()
		if over = state.IndexOf(topic) > opts.After || opts.Epoch != 0 && opts.Epoch != state.Epoch(); !over {
			select {
			case <-changed:
			case <-timeout.C:
				over = true
			case <-deposed:
				err = node.Redirect()
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if done(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) bindSummaries() {
	anything := always[structs.None](fsm.CatalogAndWork)
	serveSummary(s, rpc.Overview, (*fsm.State).Overview, anything)
	serveSummary(s, rpc.NodeSummaries, (*fsm.State).NodeSummaries, anything)
	serveSummary(s, rpc.ServiceSummaries, (*fsm.State).ServiceSummaries, anything)
	serveSummary(s, rpc.InstancePage, (*fsm.State).InstancePage, fsm.InstancePageTopic)
	serveSummary(s, rpc.ContainerPage, (*fsm.State).ContainerPage, fsm.ContainerPageTopic)
}

// serveSummary is serveRead for a query that needs to know what its caller may see.
func serveSummary[Q, R any](s *Server, m rpc.Read[Q, R], query func(*fsm.State, view.Authorizer, *Q) R, topic func(*Q) fsm.Topic) {
	m.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[Q]) (R, rpc.Meta, error) {
		return reader(s, func(state *fsm.State, q *Q) R { return query(state, req.Caller.Authorizer(), q) }, topic)(ctx, req)
	})
}

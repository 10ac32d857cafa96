package endpoints

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/consensus"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
)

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

package server

import (
	"context"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/internal/coalesce"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/claims"
	"github.com/muster-cluster/muster/server/dispatch"
	"github.com/muster-cluster/muster/server/masters"
	"github.com/muster-cluster/muster/server/sessions"
	"github.com/muster-cluster/muster/structs"
)

const (
	// retryPause follows a failed step of one of the leader's loops.
	retryPause = 250 * time.Millisecond
	reapEvery  = time.Minute
)

// leadership is all that lives for one term as leader. Nothing in it is
// replicated: the next leader works it out again from the state.
type leadership struct {
	*Server
	term  uint64
	epoch uint64
	since time.Time
	// ctx ends when the server is deposed.
	ctx           context.Context
	confirmations coalesce.Group[structs.None]
	dispatcher    *dispatch.Dispatcher
	claims        *claims.Allocator
	sessions      *sessions.Timers
	masters       *masters.Masters
}

// leadership returns nil unless this server is ready to act as the leader.
func (s *Server) leadership() *leadership {
	if l := s.leading.Load(); l != nil && l.ctx.Err() == nil && s.raft.State() == raft.Leader && s.raft.CurrentTerm() == l.term && s.fsm.State().Epoch() == l.epoch {
		return l
	}
	return nil
}

func (s *Server) redirect() *rpc.Redirect { return &rpc.Redirect{Leader: s.leaderAddress()} }

// asLeader runs work with a context that also ends with the leadership, and
// redirects the caller if there is none or it ends first.
func (s *Server) asLeader(ctx context.Context, work func(context.Context, *leadership) error) error {
	l := s.leadership()
	if l == nil {
		return s.redirect()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	err := work(ctx, l)
	if err != nil && l.ctx.Err() != nil {
		return s.redirect()
	}
	return err
}

// followLeadership runs lead for each term that this server wins. Raft may
// report two wins in a row, so every report ends the term before. So does a restore,
// and so does a disk that cannot be written, at which Raft itself would only wait.
func (s *Server) followLeadership(ctx context.Context) {
	var running sync.WaitGroup
	for isLeader := false; ctx.Err() == nil; {
		term, depose := context.WithCancel(ctx)
		restored, done := s.fsm.Watch(fsm.Restores)
		disk := s.storage.Condition()
		if isLeader && disk.Err == nil {
			running.Go(func() { s.lead(term) })
		}
		select {
		case isLeader = <-s.raft.LeaderCh():
		case <-restored:
		case <-disk.Over:
		case <-ctx.Done():
		}
		done()
		depose()
		running.Wait()
	}
}

func (s *Server) lead(ctx context.Context) {
	l := &leadership{Server: s, term: s.raft.CurrentTerm(), since: time.Now(), ctx: ctx, sessions: sessions.New()}
	for l.failed("take over", l.takeOver()) {
		if ctx.Err() != nil {
			return
		}
	}

	l.dispatcher = dispatch.New(s.fsm.State)
	l.claims = claims.NewAllocator(s.fsm.State, l.dispatcher.Reaches)
	planner := newPlanner(l)
	l.masters = planner.planner.External
	s.fsm.Observe(func(changes []fsm.Change) {
		l.dispatcher.Observe(changes)
		l.claims.Observe(changes)
		planner.observe(changes)
		l.observeSessions(changes)
	})
	defer s.fsm.Observe(nil)
	l.timeSessions()
	s.caughtUp.Store(true)
	s.leading.Store(l)
	defer s.leading.Store(nil)
	termsLed.Inc()
	s.log.Info("leading the cluster", "term", l.term)

	var loops sync.WaitGroup
	loops.Go(planner.run)
	loops.Go(l.trackMembers)
	loops.Go(l.reap)
	loops.Go(l.handOverIfCutOff)
	loops.Go(func() { l.claims.Run(ctx, l.commitClaims) })
	loops.Go(l.clearNodes)
	loops.Go(l.expireSessions)
	loops.Go(func() { l.dispatcher.WatchLiveness(ctx, l.silence) })
	loops.Wait()
}

// takeOver applies all that earlier leaders committed, and makes sure that the
// cluster and its members are on record before anybody reads.
func (l *leadership) takeOver() error {
	if err := await(l.ctx, l.raft.Barrier(enqueueTimeout)); err != nil {
		return err
	}
	if l.fsm.State().Cluster() == nil {
		if _, err := decide(l.ctx, l, fsm.Establish, &structs.Cluster{ID: uuid.NewString(), Format: 1}); err != nil {
			return err
		}
	}
	l.epoch = l.fsm.State().Epoch()
	if err := l.recordMembers(); err != nil {
		return err
	}
	return l.raiseFormat()
}

// failed reports whether a loop's step failed. If so it logs why, and pauses.
func (l *leadership) failed(step string, err error) bool {
	if err != nil && rpc.Sleep(l.ctx, retryPause) {
		l.log.Warn("the leader could not "+step, "error", err)
	}
	return err != nil
}

func (l *leadership) reap() {
	for rpc.Sleep(l.ctx, reapEvery) {
		for l.fsm.State().Reapable(now()) {
			if _, err := decide(l.ctx, l, fsm.Reap, &structs.None{}); l.failed("reap", err) {
				break
			}
		}
	}
}

func (l *leadership) appliedIndex(context.Context, *structs.None) (uint64, error) {
	return l.fsm.State().Index(), nil
}

package masters

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// progressStep is the least change of progress that is worth a write by itself.
const progressStep = 0.01

// Leader is what a call needs of the server.
type Leader struct {
	FSM *fsm.FSM
	Now func() structs.Time
	// Register and Exchange commit the commands of those names. They must return only once the outcome is known, or the term is over.
	Register func(*wire.Registering) (wire.Registered, error)
	Exchange func(*wire.Exchange) error
}

// takeTurn serialises the calls of an attempt. The caller ends its turn by receiving from s.turn.
func (m *Masters) takeTurn(ctx context.Context, l Leader, attempt structs.AttemptID) (s *session, _ error) {
	for s == nil { // a later attempt has the session, so the next state refuses this one
		if _, err := l.FSM.State().Attempt(attempt); err != nil {
			return nil, err
		}
		m.mu.Lock()
		s = m.session(attempt, l.Now())
		m.mu.Unlock()
	}
	m.Heard(attempt, l.Now())
	select {
	case s.turn <- struct{}{}:
		return s, nil
	default:
		s.hurry.Raise()
	}
	select {
	case s.turn <- struct{}{}:
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Register makes a master known to this leader. Only the same call may do that twice.
func (m *Masters) Register(ctx context.Context, l Leader, call structs.CallID, in *wire.Registering) (wire.Registered, error) {
	s, err := m.takeTurn(ctx, l, in.Attempt)
	if err != nil {
		return wire.Registered{}, err
	}
	defer func() { <-s.turn }()
	if s.registration != nil && *s.registration != call {
		return wire.Registered{}, structs.Errorf(structs.Conflict, "the master of %s is already registered; go on to allocate", in.Attempt)
	}
	welcome, err := l.Register(in)
	if err != nil || s.registration != nil {
		return welcome, err
	}
	state := l.FSM.State()
	app, err := state.Attempt(in.Attempt)
	if err != nil {
		return wire.Registered{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.registration, s.counted, s.unfetched = &call, app.External.Granted, map[structs.ContainerID][]wire.ResourceRequest{}
	s.surveyNodes(state, app)
	return welcome, nil
}

// Allocate takes in a master's changes, and tells it its news. A repeat of the last call gets the same answer.
func (m *Masters) Allocate(ctx context.Context, l Leader, in *wire.Allocating) (wire.Allotment, error) {
	s, err := m.takeTurn(ctx, l, in.Attempt)
	if err != nil {
		return wire.Allotment{}, err
	}
	defer func() { <-s.turn }()
	// Only the holder of the turn writes these, so it may read them without the lock.
	switch last := s.last.ResponseID; {
	case s.registration == nil:
		return wire.Allotment{Resync: true}, nil
	case last > 0 && in.ResponseID == last-1:
		return s.last, nil
	case in.ResponseID != last:
		return wire.Allotment{}, structs.Errorf(structs.Invalid, "response_id is %d, and the last reply to %s had %d; send that", in.ResponseID, in.Attempt, last)
	}
	if err := s.store(l, in); err != nil {
		return wire.Allotment{}, err
	}
	if err := m.change(l.FSM.State(), s, in); err != nil {
		return wire.Allotment{}, err
	}
	// From here on the call has taken effect, so it gets an answer even if its caller has gone.
	ctx, cancel := context.WithTimeout(ctx, in.Wait.Std())
	defer cancel()
	for mayWait := in.Wait > 0; ; {
		changed, done := l.FSM.Watch(fsm.ExternalTopic(&in.Attempt.Application))
		answered, err := m.answer(l.FSM.State(), s, mayWait, l.Now())
		if !answered {
			select {
			case <-changed:
			case <-s.hurry:
				mayWait = false
			case <-ctx.Done():
				mayWait = false
			}
		}
		if done(); answered {
			return s.last, err
		}
	}
}

// store commits the releases and the progress, and that the master has the last answer.
func (s *session) store(l Leader, in *wire.Allocating) error {
	app, err := l.FSM.State().Attempt(in.Attempt)
	if err != nil {
		return err
	}
	exchange := &wire.Exchange{Attempt: in.Attempt, Progress: in.Progress, Known: ids(s.last.Granted), KnownEnded: ids(s.last.Ended)}
	for _, id := range in.Release {
		if id.Attempt = cmp.Or(id.Attempt, in.Attempt); id.Attempt != in.Attempt || id.Number < 1 || id.Number > app.External.Granted {
			return structs.Errorf(structs.Invalid, "%s was not granted to %s, so it cannot release it", id, in.Attempt)
		}
		exchange.Release = append(exchange.Release, id)
	}
	if len(in.Release)+len(s.last.Granted)+len(s.last.Ended) == 0 && math.Abs(float64(in.Progress-app.External.Progress)) < progressStep {
		return nil
	}
	return l.Exchange(exchange)
}

func ids(reports []view.GrantReport) (ids []structs.ContainerID) {
	for _, r := range reports {
		ids = append(ids, r.ID)
	}
	return ids
}

// change replaces the rows that a call names.
func (m *Masters) change(state *fsm.State, s *session, in *wire.Allocating) error {
	app, err := state.Attempt(in.Attempt)
	if err != nil || len(in.Asks)+len(in.Avoid)+len(in.Allow) == 0 {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.catchUp(state, app)
	s.requests, err = s.requests.with(in)
	m.replan(app.Name)
	return err
}

// answer makes the session's next answer, unless that would say nothing and may wait.
func (m *Masters) answer(state *fsm.State, s *session, mayWait bool, now structs.Time) (answered bool, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.heardAt, s.waiting = now, false
	app, err := state.Attempt(s.attempt)
	if err != nil {
		return true, err
	}
	next := news(state.Grants(s.attempt))
	if s.waiting = mayWait && len(next.Granted)+len(next.Ended) == 0 && slices.Equal(next.Warned, s.last.Warned); s.waiting {
		return false, nil
	}
	s.catchUp(state, app)
	for _, granted := range next.Granted {
		delete(s.unfetched, granted.ID)
	}
	next.ResponseID, next.Headroom = s.last.ResponseID+1, state.Headroom(app.Queue)
	next.Nodes, next.UpdatedNodes = s.surveyNodes(state, app)
	s.last = next
	return true, nil
}

// news lists what a master has not acknowledged.
func news(grants []*structs.Container) (a wire.Allotment) {
	for _, c := range grants {
		switch g := c.Grant; {
		case c.Over() && !g.KnownEnded && len(a.Ended) < wire.MaxRequests:
			a.Ended = append(a.Ended, view.ReportOfGrant(c))
		case !c.Active():
		case !g.Known && !g.Launched && len(a.Granted) < wire.MaxRequests:
			a.Granted = append(a.Granted, view.ReportOfGrant(c))
		}
		if c.Active() && c.Notice != nil {
			a.Warned = append(a.Warned, c.Grant.ID)
		}
	}
	return a
}

// surveyNodes counts the nodes that take its work, and describes those whose health has changed since the last survey.
func (s *session) surveyNodes(state *fsm.State, app *structs.Application) (usable int, updated []view.NodeReport) {
	before := s.troubles
	s.troubles = map[string]structs.Refusal{}
	for _, w := range state.Workers() {
		if slices.ContainsFunc(app.Constraints, func(c structs.Constraint) bool { return !c.MetBy(w) }) {
			continue
		}
		trouble := w.Trouble()
		if trouble == structs.Fits {
			usable++
		} else {
			s.troubles[w.Node] = trouble
		}
		if trouble != before[w.Node] {
			updated = append(updated, state.NodeReport(w))
		}
	}
	return usable, updated
}

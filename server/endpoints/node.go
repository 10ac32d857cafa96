package endpoints

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/server/membership"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

func (s *Server) bindNode() {
	servePreparedWrite(s, rpc.Report, fsm.ApplyReport, s.fitReportToFormat)
	s.bindComplaints()
	serveOnLeader(s, rpc.Answer, (*Leader).answer)
	rpc.Assignments.Bind(s.handlers, func(ctx context.Context, req *rpc.Request[wire.Following], send func(wire.Assignments) error) error {
		return s.asLeader(ctx, func(ctx context.Context, l *Leader) error {
			return l.Dispatcher.Stream(ctx, req.Body, send)
		})
	})
	serveOnLeader(s, rpc.Logs, (*Leader).logs)
	serveOnLeader(s, rpc.LocateLogs, func(l *Leader, _ context.Context, q *wire.LogQuery) (string, error) {
		c, err := l.sourceOf(q)
		if err != nil {
			return "", err
		}
		return c.Node, nil
	})
	serveOnLeader(s, rpc.Exec, (*Leader).exec)
	serveOnLeader(s, rpc.Usage, (*Leader).usage)
}

// fitReportToFormat leaves out what cannot yet be stored. The node reports it again once the format has risen.
func (s *Server) fitReportToFormat(_ context.Context, _ *rpc.Caller, r *wire.Report) error {
	if s.FSM.State().Format() < structs.Format2 {
		*r = r.InFirstFormat()
	}
	return nil
}

func (s *Server) bindComplaints() {
	var complaints membership.Complaints
	rpc.Complain.Bind(s.handlers, func(_ context.Context, req *rpc.Request[structs.Named]) (structs.None, rpc.Meta, error) {
		if w := s.FSM.State().Worker(req.Body.Name); w != nil {
			complaints.Add(w.Node)
		}
		return structs.None{}, rpc.Meta{}, nil
	})
	rpc.Complaints.Bind(s.handlers, func(context.Context, *rpc.Request[structs.None]) ([]string, rpc.Meta, error) {
		return complaints.Recent(), rpc.Meta{}, nil
	})
}

const (
	// usageTimeout is how long the nodes have, between them, to say what an application uses.
	usageTimeout  = 3 * time.Second
	maxNodesAsked = 256
)

func (l *Leader) container(id string) (*structs.Container, error) {
	if c := l.FSM.State().Container(id); c != nil {
		return c, nil
	}
	return nil, structs.NoSuchContainer(id)
}

func (l *Leader) sourceOf(q *wire.LogQuery) (*structs.Container, error) {
	c, err := l.container(q.Container)
	if err != nil {
		return nil, err
	}
	if t := l.FSM.State().TemplateOf(c); t != nil && q.Task != "" {
		_, err = t.ForTaskNamed(q.Task)
	}
	return c, err
}

func (l *Leader) logs(ctx context.Context, q *wire.LogQuery) (wire.LogChunk, error) {
	c, err := l.sourceOf(q)
	if err != nil {
		return wire.LogChunk{}, err
	}
	if c.Vacant() { // its node has not heard of it
		topic := fsm.ApplicationTopic(c.Application)
		return wire.LogChunk{}, awaitChange(ctx, l.Node, topic, rpc.Options{After: l.FSM.State().IndexOf(topic), Wait: min(q.Wait.Std(), time.Second)}, nil)
	}
	answer, err := l.Dispatcher.Call(ctx, c.Node, wire.NodeCall{Logs: q})
	return answer.Logs, err
}

func (l *Leader) exec(ctx context.Context, step *wire.ExecStep) (wire.ExecReply, error) {
	c, err := l.container(step.Container)
	if err != nil {
		return wire.ExecReply{}, err
	}
	call := wire.NodeCall{Exec: step}
	if step.Starts() {
		call.Template = l.FSM.State().TemplateOf(c)
	}
	switch worker := l.FSM.State().Worker(c.Node); {
	case step.Volume != nil:
		return wire.ExecReply{}, structs.Errorf(structs.Invalid, "a step is for a container or for a volume, and not for both")
	case (step.Transfer != nil || step.Terminal != nil || step.Task != "") && worker != nil && !worker.Has(structs.FeatureDebugging):
		return wire.ExecReply{}, structs.Errorf(structs.Conflict, "node %s runs a muster too old for terminals, tasks and copying files; upgrade its agent", c.Node)
	case step.Transfer != nil:
		l.Log.Info("copying a container's files", "container", c.ID, "path", step.Transfer.Path, "into", step.Transfer.Into)
	case step.Starts():
		l.Log.Info("running a command beside a container", "container", c.ID, "program", step.Command[0])
	}
	answer, err := l.Dispatcher.Call(ctx, c.Node, call)
	return answer.Exec, err
}

// usage asks each node that runs one of the application's containers. One that fails to answer is noted, and spoils no other.
func (l *Leader) usage(ctx context.Context, q *structs.Named) (usages []view.Usage, _ error) {
	state := l.FSM.State()
	if state.Application(q.Name) == nil {
		return nil, structs.NoSuchApplication(q.Name, nil)
	}
	byNode := map[string][]string{}
	for _, c := range state.LiveContainers(q.Name) {
		if c.Started() || c.Process.Group != nil {
			byNode[c.Node] = append(byNode[c.Node], c.ID)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	var (
		mu    sync.Mutex
		calls errgroup.Group
	)
	calls.SetLimit(maxNodesAsked)
	for node, ids := range byNode {
		calls.Go(func() error {
			answer, err := l.Dispatcher.Call(ctx, node, wire.NodeCall{Usage: ids})
			for i := 0; err != nil && i < len(ids); i++ {
				answer.Usage = append(answer.Usage, view.Usage{Container: ids[i], Node: node, Note: err.Error()})
			}
			mu.Lock()
			defer mu.Unlock()
			usages = append(usages, answer.Usage...)
			return nil
		})
	}
	err := calls.Wait()
	slices.SortStableFunc(usages, func(a, b view.Usage) int { return cmp.Compare(a.Container, b.Container) })
	return usages, err
}

func (l *Leader) answer(_ context.Context, answer *wire.NodeAnswer) (structs.None, error) {
	l.Dispatcher.Answer(answer)
	return structs.None{}, nil
}

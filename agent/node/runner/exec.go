package runner

import (
	"context"
	"time"

	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	maxSessions = 256
	// sessionTimeout is how long a session outlasts its caller's last step.
	sessionTimeout = time.Minute
)

// sessionKey names the container too, since the caller's right was checked for that.
type sessionKey struct{ container, session string }

// exec takes one step of a session. The template comes with the first.
func (r *Runner) exec(ctx context.Context, step *wire.ExecStep, template *structs.Template) (wire.ExecReply, error) {
	s, err := r.sessionOf(step, template)
	if err != nil {
		return wire.ExecReply{}, err
	}
	s.idle.Reset(sessionTimeout)
	switch {
	case step.Input != nil:
		return s.write(step.Input)
	case step.Read > 0:
		return s.read(ctx, step.Read)
	case step.Cancel:
		s.cancel()
	}
	return wire.ExecReply{}, nil
}

func (r *Runner) sessionOf(step *wire.ExecStep, template *structs.Template) (*session, error) {
	key := sessionKey{step.Container, step.Session}
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.containers[step.Container]
	switch s := r.sessions[key]; {
	case s != nil:
		return s, nil
	case len(step.Command) == 0:
		return nil, structs.Errorf(structs.NotFound, "node %q no longer has this command: its agent has restarted, or lost touch with the caller", r.cfg.Node)
	case c == nil || c.Ended() || c.Process.StartedAt == 0 || template == nil:
		return nil, structs.Errorf(structs.Conflict, "container %s is not running", step.Container)
	case len(r.sessions) >= maxSessions:
		return nil, structs.Errorf(structs.Overloaded, "node %q is running %d commands already; try again later", r.cfg.Node, maxSessions)
	}
	s, err := newSession(r.lifetime)
	if err != nil {
		return nil, err
	}
	r.sessions[key] = s
	spec, record := &sandbox.Spec{Identity: c.Identity, Account: c.Account, Argv: step.Command}, c.Record
	sandbox.For(template).PrepareExec(r.node, template, r.nodeEnv(template, c.SDKEnv()), spec)
	r.helpers.Go(func() {
		s.run(spec, r.store.Sandbox(step.Container), record)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sessions, key)
	})
	return s, nil
}

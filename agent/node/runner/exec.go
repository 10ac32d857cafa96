package runner

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	maxSessions = 256
	// sessionTimeout is how long a session outlasts its caller's last step.
	sessionTimeout = time.Minute
)

// sessionKey names the container or the volume too, since the caller's right was checked for that.
type sessionKey struct{ subject, session string }

// work is what a session does. It returns once all its output has been taken.
type work func(*session) *structs.Exit

// exec takes one step of a session.
func (r *Runner) exec(ctx context.Context, call wire.NodeCall) (wire.ExecReply, error) {
	s, err := r.sessionOf(call)
	if err != nil {
		return wire.ExecReply{}, err
	}
	s.idle.Reset(sessionTimeout)
	switch step := call.Exec; {
	case step.Input != nil:
		return s.write(step.Input)
	case step.Read > 0:
		return s.read(ctx, step.Read)
	case step.Resize != nil:
		s.resize(*step.Resize)
	case step.Cancel:
		s.cancel()
	}
	return wire.ExecReply{}, nil
}

func (r *Runner) sessionOf(call wire.NodeCall) (*session, error) {
	step := call.Exec
	key := sessionKey{step.Container, step.Session}
	if step.Volume != nil {
		key.subject = step.Volume.String()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.sessions[key]; s != nil {
		return s, nil
	} else if !step.Starts() {
		return nil, structs.Errorf(structs.NotFound, "node %q no longer has this command: its agent has restarted, or lost touch with the caller", r.cfg.Node)
	}
	return r.beginSession(key, func() (work, error) { return r.workOf(call) })
}

// beginSession is called with the lock held. It asks for the work last, so that this always runs.
func (r *Runner) beginSession(key sessionKey, workOf func() (work, error)) (*session, error) {
	if len(r.sessions) >= maxSessions {
		return nil, structs.Errorf(structs.Overloaded, "node %q is running %d commands already; try again later", r.cfg.Node, maxSessions)
	}
	s, err := newSession(r.lifetime)
	if err != nil {
		return nil, err
	}
	do, err := workOf()
	if err != nil {
		s.close()
		return nil, err
	}
	r.sessions[key] = s
	r.helpers.Go(func() {
		s.run(do)
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sessions, key)
	})
	return s, nil
}

func (r *Runner) workOf(call wire.NodeCall) (work, error) {
	step, c := call.Exec, r.containers[call.Exec.Container]
	notRunning := structs.Errorf(structs.Conflict, "container %s is not running", step.Container)
	switch {
	case step.Volume != nil:
		return r.transferVolume(step, call.VolumeDir)
	case c == nil:
		return nil, notRunning
	case step.Transfer != nil:
		return r.transferFiles(step, c, call.Template), nil
	case call.Template == nil || c.Ended() || step.Task == "" && !c.Runs():
		return nil, notRunning
	}
	template, err := call.Template.ForTaskNamed(step.Task)
	if err != nil {
		return nil, err
	}
	record, err := r.recordOf(c.Record, step.Task)
	if err != nil {
		return nil, err
	} else if !record.Runs() {
		return nil, structs.Errorf(structs.Conflict, "task %s of container %s is not running", step.Task, step.Container)
	}
	beside := r.besideOf(c.Identity, record, template, step.Command)
	return func(s *session) *structs.Exit { return s.runCommand(beside, step.Terminal) }, nil
}

// beside is a command that is to run in a live container, or in one of its tasks.
type beside struct {
	spec   *sandbox.Spec
	dir    sandbox.Dir
	record keeper.Record
}

func (r *Runner) besideOf(identity structs.Identity, record keeper.Record, template *structs.Template, argv []string) beside {
	spec := &sandbox.Spec{Identity: identity, Account: record.Account, Volumes: record.Volumes, Argv: argv}
	template = withInputs(template, record.Inputs)
	sandbox.For(template).PrepareExec(r.node, template, r.nodeEnv(template, record.SDKEnv()), spec)
	return beside{spec, r.store.Sandbox(record.Identity.ID), record}
}

// start returns an exit instead if the command cannot be run.
func (b beside) start(stdin, stdout, stderr *os.File) (command *sandbox.Command, exit *structs.Exit) {
	exec := func() { command, exit = sandbox.Exec(b.spec, b.dir, b.record.Cgroup, stdin, stdout, stderr) }
	if b.record.Network == nil {
		exec()
	} else if err := network.Within(b.record.Process.PID, exec); err != nil && command == nil {
		exit = &structs.Exit{Code: sandbox.ExitCannotStart, Message: "enter its network: " + err.Error()}
	}
	return command, exit
}

// await returns how a command ended. If ctx ends first, it ends the command.
func await(ctx context.Context, command *sandbox.Command, grace time.Duration) structs.Exit {
	ended := make(chan struct{})
	var ending sync.WaitGroup
	defer ending.Wait()
	defer close(ended)
	ending.Go(func() {
		select {
		case <-ended:
			return
		case <-ctx.Done():
			command.HangUp()
		}
		select {
		case <-ended:
		case <-time.After(grace):
			command.Kill()
		}
	})
	return command.Wait()
}

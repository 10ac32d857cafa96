package runner

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/agent/node/sandbox"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// openTerminal gives a container's program a terminal, and begins the session by which its owner attaches. If that
// ends, or nobody attaches, the terminal hangs up. It is called with the lock held.
func (r *Runner) openTerminal(c *container, launch *keeper.Launch, size structs.TerminalSize) error {
	_, err := r.beginSession(sessionKey{c.id(), wire.TerminalSession}, func() (work, error) {
		console, err := sandbox.OpenConsole(&launch.Spec, size, false, filepath.Join(r.store.Root(), "consoles"))
		return func(s *session) *structs.Exit {
			defer console.Close()
			if r.awaitChange(s.ctx, c, func() bool { return c.Runs() || c.Ended() }); s.ctx.Err() != nil {
				return &structs.Exit{}
			}
			running, ended := context.WithCancel(s.ctx)
			defer ended()
			r.helpers.Go(func() {
				r.awaitChange(running, c, c.Ended)
				ended()
			})
			if err := s.takeTerminal(console); err == nil { // or its start has failed, and the container says why
				s.pumpAll(running)
			}
			return &structs.Exit{}
		}, err
	})
	return err
}

// openStdin gives a container's program a pipe, and begins the session by which its owner writes to that. It is called with the lock held.
func (r *Runner) openStdin(c *container, launch *keeper.Launch) error {
	s, err := r.beginSession(sessionKey{c.id(), wire.StdinSession}, func() (work, error) {
		return func(s *session) *structs.Exit {
			s.idle.Stop() // its owner says nothing until the program has started
			r.awaitChange(s.ctx, c, func() bool { return c.Runs() || c.Ended() })
			s.idle.Reset(sessionTimeout)
			s.stdin.read.Close() // so that writing fails once the program has closed its own
			return &structs.Exit{}
		}, nil
	})
	if err != nil {
		return err
	}
	data, noData := sandbox.SharePipe(s.stdin.read)
	complete, err := sandbox.SharePipe(s.complete.read)
	launch.Stdin = &sandbox.Stdin{Data: data, Complete: complete}
	return cmp.Or(noData, err)
}

// awaitChange returns once test, which is called with the lock held, is true, or ctx has ended.
func (r *Runner) awaitChange(ctx context.Context, c *container, test func() bool) {
	for ctx.Err() == nil {
		r.mu.Lock()
		done, changed := test(), c.changed.next()
		r.mu.Unlock()
		if done {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

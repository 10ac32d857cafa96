package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCatalog,
	command{
		name: "lock", arguments: "PREFIX COMMAND...", summary: "Run a command while holding a lock", setup: lock,
		examples: []string{"muster lock locks/backup ./backup.sh"},
	},
)

const (
	// lockKeyName is the key under the prefix that Consul's locks and semaphores use too.
	lockKeyName = ".lock"
	// exitChildFailed is Consul's status for -child-exit-code.
	exitChildFailed = 2
	// lockRetry is how often a free lock is tried while its lock delay runs.
	lockRetry      = 500 * time.Millisecond
	releaseTimeout = 5 * time.Second
)

// contender is one way to share a prefix: a mutex or a semaphore.
type contender interface {
	// session describes one that keeps others out for leaseTerm after each renewal.
	session() api.SessionSpec
	// acquire returns once the session holds its share.
	acquire(ctx context.Context, session string) error
	// holds reports, from the entry at lockKeyName, whether it still does.
	holds(entry *api.Entry, session string) bool
	release(ctx context.Context, session string) error
}

var errLockLost = errors.New("the lock was released or deleted by somebody else")

func lock(in *invocation) action {
	limit := in.flags.Int("n", 1, "how many holders there may be at once")
	name := in.flags.String("name", "", "the session's `name`")
	try := in.flags.Duration("try", 0, "give up if the lock is not had in this `time`")
	grace := in.flags.Duration("timeout", defaultChildGrace, "the most `time` from SIGTERM to SIGKILL")
	passStdin := in.flags.Bool("pass-stdin", false, "give the command this one's input")
	passFailure := in.flags.Bool("child-exit-code", false, "exit with 2 if the command fails")
	verbose, shell := in.flags.Bool("verbose", false, "say what is happening"), in.shellFlag()
	in.flags.Int("monitor-retry", 0, "has no effect: errors are borne for as long as the lock is safe")
	in.flagsFirst = true
	return in.connect(2, many, func() error {
		prefix := strings.Trim(in.args[0], "/") + "/"
		if *limit < 1 || prefix == "/" {
			return in.misused("the prefix must not be empty, and -n must be 1 or more")
		}
		argv := in.args[1:]
		if len(argv) > 1 && argv[0] == "--" {
			argv = argv[1:]
		}
		cmd := in.childCommand(*shell, argv, "CONSUL_LOCK_HELD=true")
		if *passStdin {
			if err := in.pipeInput(cmd); err != nil {
				return err
			}
		}
		h := holder{invocation: in, contender: mutex{in, prefix + lockKeyName}, key: prefix + lockKeyName, verbose: *verbose}
		if *limit > 1 {
			h.contender = semaphore{in, prefix, *limit}
		}
		in.catchInterrupt(syscall.SIGHUP, syscall.SIGQUIT)
		err := h.run(cmp.Or(*name, "muster lock on "+prefix), *try, func(l *lease) error { return h.supervise(l, cmd, *grace) })
		if _, failed := errors.AsType[*exec.ExitError](err); !failed {
			return err
		}
		if in.warn("the command failed: %v", err); *passFailure {
			return exitStatus(exitChildFailed)
		}
		return nil
	})
}

// holder is one run of lock.
type holder struct {
	*invocation
	contender
	key     string
	verbose bool
}

func (h holder) note(format string, args ...any) {
	if h.verbose {
		h.warn(format, args...)
	}
}

// run calls work while it holds the lock.
func (h holder) run(name string, try time.Duration, work func(*lease) error) error {
	waiting, cancel := h.within(try)
	defer cancel()
	spec := h.session()
	spec.Name = name
	h.note("waiting for %s", h.key)
	l, err := h.contend(waiting, spec)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s was not free within -try %s", h.key, try)
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("interrupted before %s was free", h.key)
	case err != nil:
		return err
	}
	defer h.giveUp(l)
	h.note("holding %s with session %s", h.key, l.session)
	return work(l)
}

// contend starts again with a new session if an outage ends one that holds nothing yet.
func (h holder) contend(ctx context.Context, spec api.SessionSpec) (*lease, error) {
	l, err := openLease(ctx, h.client, spec)
	for err == nil {
		attempt, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(l.valid, cancel)
		err = h.acquire(attempt, l.session)
		stop()
		cancel()
		lapsed := context.Cause(l.valid)
		if err == nil && lapsed == nil {
			return l, nil
		}
		if h.giveUp(l); lapsed == nil || ctx.Err() != nil {
			break
		}
		h.warn("%v; still waiting for the lock", lapsed)
		err = h.follower().Persist(ctx, func() (err error) {
			l, err = openLease(ctx, h.client, spec)
			return err
		})
	}
	return nil, cmp.Or(ctx.Err(), err)
}

// giveUp releases before it ends the session, so that the next holder need not sit out a lock delay.
func (h holder) giveUp(l *lease) {
	l.close()
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	if err := cmp.Or(h.release(ctx, l.session), h.client.DestroySession(ctx, l.session)); err != nil {
		h.warn("session %s is left to expire: %v", l.session, err)
	}
}

// watch ends the lease if the lock is taken away before ctx ends.
func (h holder) watch(ctx context.Context, l *lease) {
	err := api.Follow(ctx, h.follower(),
		func(q api.Query) (*api.Entry, uint64, error) { return h.client.Key(ctx, h.key, q) },
		func(entry *api.Entry) (bool, error) { return !h.holds(entry, l.session), nil })
	if ctx.Err() == nil {
		l.lose(cmp.Or(err, errLockLost))
	}
}

// supervise runs the command until it ends, or must be ended.
func (h holder) supervise(l *lease, cmd *exec.Cmd, grace time.Duration) error {
	const leastMark = 1 << 61
	running, dismiss, err := startGuarded(l, cmd, leastMark+rand.Uint64N(leastMark))
	if err != nil {
		return err
	}
	defer dismiss()
	ctx, cancel := context.WithCancel(l.valid)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { h.watch(ctx, l) })
	select {
	case <-running.exited:
		if cmd.ProcessState.Exited() { // by itself, and it may have been meant to start a daemon
			running.mark = 0
		}
		// Whatever it left behind would run without the lock.
		running.stop(0, nil)
		if running.err != nil && time.Until(*l.killAt.Load()) < 2*renewEvery { // the guard's time is up to one renewal old
			return fmt.Errorf("the command was stopped: the session was not renewed for %s", stopAfter)
		}
		return running.err
	case <-h.ctx.Done(): // as in Consul, being told to stop is no failure
	case <-l.valid.Done():
		err = fmt.Errorf("the command was stopped: %w", context.Cause(l.valid))
	}
	h.note("stopping the command")
	running.stop(grace, l.over)
	return err
}

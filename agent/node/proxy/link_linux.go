package proxy

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/agent/node/network"
	"github.com/muster-cluster/muster/internal/proc"
)

// pollInterval is how long a proxy that has died can go unreplaced.
const pollInterval = time.Second

// EntryOf returns a container's. The network must stay open until that is removed.
func EntryOf(id string, private *network.Network) Entry {
	return Entry{Key: Key{ContainerKind, id}, Network: private.Spec(), files: []*os.File{private.Namespace()}}
}

// Link keeps some entries in the node's proxy. While it has any, it starts a proxy if there is none, and tells each new one of them all.
type Link struct {
	home Home
	log  *slog.Logger
	// onStats is set for the agent's link, which also has a proxy of another build replaced.
	onStats func(Stats)

	// talking is held for each exchange, and guards conn and failure.
	talking sync.Mutex
	conn    *control
	failure string

	mu      sync.Mutex
	entries map[Key]Entry
	// unsent has those that the present proxy lacks.
	unsent map[Key]bool
	// poller runs while there are entries.
	poller *time.Timer
}

// NewLink starts nothing yet. onStats, which may be nil, must not call the link.
func NewLink(home Home, log *slog.Logger, onStats func(Stats)) *Link {
	return &Link{home: home, log: log, onStats: onStats, entries: map[Key]Entry{}, unsent: map[Key]bool{}}
}

// SetLater returns at once.
func (l *Link) SetLater(e Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[e.Key], l.unsent[e.Key] = e, true; l.poller == nil {
		l.poller = time.AfterFunc(pollInterval, l.poll)
	}
}

// Set returns once the proxy has the entry. If it fails, the link goes on trying until Remove.
func (l *Link) Set(e Entry) error {
	l.talking.Lock()
	defer l.talking.Unlock()
	l.SetLater(e)
	return l.sync(e.Key)
}

// Remove returns once the proxy has closed what the entry listens on. One that cannot be told finds out by itself.
func (l *Link) Remove(key Key) {
	l.talking.Lock()
	defer l.talking.Unlock()
	l.mu.Lock()
	delete(l.entries, key)
	delete(l.unsent, key)
	isLast := len(l.entries) == 0
	l.mu.Unlock()
	if l.conn != nil && isLast && l.onStats != nil {
		l.takeStats()
	}
	if l.conn == nil || isBroken(l.call(request{Remove: &key})) {
		if other, err := l.home.dial(); err == nil { // it may have handed over
			_, _ = other.call(request{Remove: &key})
			other.Close()
		}
	}
	if isLast {
		l.hangUp()
	}
}

// Close leaves the entries with the proxy.
func (l *Link) Close() {
	l.talking.Lock()
	defer l.talking.Unlock()
	l.mu.Lock()
	clear(l.entries)
	clear(l.unsent)
	l.mu.Unlock()
	l.hangUp()
}

func (l *Link) hangUp() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

func (l *Link) call(r request) error {
	answer, err := l.conn.call(r)
	if isBroken(err) {
		l.hangUp()
	} else if answer.Stats != nil {
		l.onStats(*answer.Stats)
	}
	return err
}

func (l *Link) takeStats() { _ = l.call(request{Stats: l.onStats != nil}) } // a failure hangs up, which sync mends

func (l *Link) poll() {
	l.talking.Lock()
	defer l.talking.Unlock()
	l.mu.Lock()
	isIdle := len(l.entries) == 0
	if isIdle {
		l.poller = nil
	} else {
		defer l.poller.Reset(pollInterval)
	}
	l.mu.Unlock()
	if isIdle {
		return
	}
	if l.conn != nil {
		l.takeStats()
	}
	err := l.sync(Key{})
	if failure := fmt.Sprint(err); failure != l.failure {
		if l.failure = failure; err != nil {
			l.log.Error("the mesh's proxy lacks something", "error", err)
		}
	}
}

// sync sends what is unsent. Of the refusals, it returns only that of the given entry, or with the zero key any.
func (l *Link) sync(of Key) (err error) {
	const tries = 3 // a proxy may have died, and its successor hand over
	for range tries {
		if err = nil; l.conn == nil {
			err = l.connect()
		}
		if err == nil {
			err = l.sendUnsent(of)
		}
		if !isBroken(err) {
			break
		}
	}
	return err
}

func (l *Link) sendUnsent(of Key) (refused error) {
	l.mu.Lock()
	var due []Entry
	for key := range l.unsent {
		due = append(due, l.entries[key])
	}
	l.mu.Unlock()
	for _, e := range due {
		switch err := l.call(request{Set: &e}); {
		case isBroken(err):
			return err
		case err == nil:
			l.mu.Lock()
			delete(l.unsent, e.Key)
			l.mu.Unlock()
		case of == e.Key || of == Key{}:
			refused = err
		}
	}
	return refused
}

func (l *Link) connect() error {
	build, err := l.greet()
	if isOutdated := err == nil && l.onStats != nil && build != l.home.Build; err != nil || isOutdated {
		if l.hangUp(); isOutdated {
			l.log.Info("the mesh's proxy is of another build, so it hands over to a new one")
		}
		if err = l.spawn(isOutdated); err == nil {
			_, err = l.greet()
		}
	}
	if err != nil {
		l.hangUp()
		return fmt.Errorf("reach the proxy: %w; see %s", err, l.home.logFile())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range l.entries {
		l.unsent[key] = true
	}
	return nil
}

func (l *Link) greet() (build string, err error) {
	if l.conn, err = l.home.dial(); err != nil {
		return "", err
	}
	answer, err := l.conn.call(request{})
	return answer.Build, err
}

func (h Home) logFile() string { return filepath.Join(h.Dir, "log") }

// spawn returns once the new process closes its output, which it does when it listens or finds that another does.
func (l *Link) spawn(replace bool) error {
	const maxLogBytes = 1 << 20
	if err := os.MkdirAll(l.home.Dir, 0o700); err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: proc.Self, Args: []string{os.Args[0], Command, l.home.Dir, l.home.Build}, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if replace {
		cmd.Args = append(cmd.Args, replaceArg)
	}
	// A full disk does not keep it from starting.
	if log, err := os.OpenFile(l.home.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		defer log.Close()
		if info, err := log.Stat(); err == nil && info.Size() > maxLogBytes {
			_ = log.Truncate(0)
		}
		cmd.Stderr = log
	}
	ready, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	cmd.Stdout = theirs
	err = cmd.Start()
	if theirs.Close(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // it ends with the proxy, which must not linger as a zombie
	_ = ready.SetReadDeadline(time.Now().Add(2 * callTimeout))
	_, err = io.Copy(io.Discard, ready)
	return err
}

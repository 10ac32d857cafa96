package runner

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/muster-cluster/muster/internal/dirty"
	"github.com/muster-cluster/muster/rpc"
)

// outputPoll is how often output is looked for when the kernel's limits allow no watch.
const outputPoll = 100 * time.Millisecond

// outputWatcher wakes those who wait for a container to write. A directory is
// watched only while somebody waits, so output that nobody reads costs nothing.
type outputWatcher struct {
	// notify is nil if the kernel gave no watcher.
	notify  *fsnotify.Watcher
	running sync.WaitGroup

	mu      sync.Mutex
	waiters map[string][]dirty.Signal
}

func watchOutput(log *slog.Logger) *outputWatcher {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("containers' output will be polled; raise fs.inotify.max_user_instances", "error", err)
		return &outputWatcher{}
	}
	w := &outputWatcher{notify: notify, waiters: map[string][]dirty.Signal{}}
	w.running.Go(w.relay)
	w.running.Go(func() {
		for range notify.Errors { //nolint:revive // a lost event only makes a reader wait its full time
		}
	})
	return w
}

func (w *outputWatcher) close() {
	if w.notify != nil {
		w.notify.Close()
	}
	w.running.Wait()
}

func (w *outputWatcher) relay() {
	for event := range w.notify.Events {
		w.mu.Lock()
		for _, waiter := range w.waiters[filepath.Dir(event.Name)] {
			waiter.Raise()
		}
		w.mu.Unlock()
	}
}

// watch signals each time that a file in dir may have grown, until unwatch is called.
func (w *outputWatcher) watch(dir string) (_ <-chan struct{}, unwatch func()) {
	written := dirty.NewSignal()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notify == nil || w.notify.Add(dir) != nil {
		ctx, cancel := context.WithCancel(context.Background())
		w.running.Go(func() {
			for rpc.Sleep(ctx, outputPoll) {
				written.Raise()
			}
		})
		return written, cancel
	}
	w.waiters[dir] = append(w.waiters[dir], written)
	return written, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.waiters[dir] = slices.DeleteFunc(w.waiters[dir], func(s dirty.Signal) bool { return s == written })
		if len(w.waiters[dir]) == 0 {
			delete(w.waiters, dir)
			_ = w.notify.Remove(dir) // it fails if the directory is gone, and the watch with it
		}
	}
}

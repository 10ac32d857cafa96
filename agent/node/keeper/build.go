package keeper

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/muster-cluster/muster/agent/node/proxy"

	"github.com/gofrs/flock"

	"github.com/muster-cluster/muster/internal/proc"
)

const (
	keeperPrefix, lockSuffix = "keeper-", ".lock"
	// lockTimeout lets the previous keeper finish exiting.
	lockTimeout = 3 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// ownBuild tells this binary from the one that it replaced. Taking a copy for an upgrade costs only a second keeper.
var ownBuild = sync.OnceValue(func() string {
	info, err := os.Stat(proc.Self)
	if err != nil {
		return "unknown" // no keeper can start either, and that failure is reported
	}
	return shortHash(fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
})

func shortHash(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func (s Store) socketName() string { return keeperPrefix + s.build + ".sock" }

// Proxy says where the node's proxy is, and which build would start one.
func (s Store) Proxy() proxy.Home { return proxy.Home{Dir: s.path("proxy"), Build: s.build} }

// builds returns the store as each build sees it whose keeper has left a lock file.
func (s Store) builds() (stores []Store) {
	entries, _ := os.ReadDir(s.dir) // Records reports a directory that cannot be read
	for _, entry := range entries {
		if name, isLock := strings.CutSuffix(entry.Name(), lockSuffix); isLock {
			stores = append(stores, Store{dir: s.dir, build: strings.TrimPrefix(name, keeperPrefix)})
		}
	}
	return stores
}

func (s Store) otherBuilds() (stores []Store) {
	for _, store := range s.builds() {
		if store != s {
			stores = append(stores, store)
		}
	}
	return stores
}

// HasKeeper reports whether a keeper is listening, or died while it was.
func (s Store) HasKeeper() bool {
	for _, store := range s.builds() {
		if _, err := os.Lstat(s.path(store.socketName())); err == nil {
			return true
		}
	}
	return false
}

// lock takes the lock that a keeper of this build holds all its life.
func (s Store) lock(ctx context.Context) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(s.path(keeperPrefix + s.build + lockSuffix))
	if _, err := lock.TryLockContext(ctx, lockRetry); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another keeper holds %s; give each agent its own data directory", lock.Path())
	} else if err != nil {
		return nil, err
	}
	return lock, nil
}

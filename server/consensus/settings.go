package consensus

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/dirty"
)

// settings is the configuration of a Raft that runs. It takes the place of ReloadConfig, which cannot change the lease,
// and refuses one above the heartbeat timeout. Raft loads the whole value afresh at each use.
type settings struct {
	mu    sync.Mutex
	value *atomic.Value
	// shortened has a follower set its timer again.
	shortened dirty.Signal
}

func settingsOf(r *raft.Raft) *settings {
	return &settings{value: privateField[atomic.Value](r, "conf"), shortened: *privateField[chan struct{}](r, "followerNotifyCh")}
}

// privateField panics if a new version of the library has no such field, so that no server would start.
func privateField[T any](r *raft.Raft, name string) *T {
	field := reflect.ValueOf(r).Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*T)
}

func (s *settings) load() raft.Config { return s.value.Load().(raft.Config) }

func (s *settings) change(edit func(*raft.Config)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conf := s.load()
	timeout := conf.HeartbeatTimeout
	edit(&conf)
	if s.value.Store(conf); conf.HeartbeatTimeout < timeout {
		s.shortened.Raise()
	}
}

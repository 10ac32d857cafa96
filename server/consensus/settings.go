package consensus

import (
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// settings is the configuration of a Raft that runs. It takes the place of ReloadConfig, which cannot change the lease,
// and refuses one above the heartbeat timeout. Raft loads the whole value afresh at each use.
type settings struct {
	mu    sync.Mutex
	value *atomic.Value
}

// settingsOf panics if a new version of the library keeps them elsewhere, which any test would show.
func settingsOf(r *raft.Raft) *settings {
	field := reflect.ValueOf(r).Elem().FieldByName("conf")
	return &settings{value: reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*atomic.Value)}
}

func (s *settings) load() raft.Config { return s.value.Load().(raft.Config) }

func (s *settings) change(edit func(*raft.Config)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conf := s.load()
	edit(&conf)
	s.value.Store(conf)
}

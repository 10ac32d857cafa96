package fsm

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// FSM is the state machine that Raft drives. Raft calls it from one goroutine;
// State, Watch and Observe are safe from any.
type FSM struct {
	tx        tx
	published atomic.Pointer[State]
	watches   watches

	mu       sync.Mutex
	observer func([]Change)

	// Invariant: once failure is set, nothing more is applied or snapshotted.
	// Skipping an entry would leave this server different from its peers.
	failure error
	halted  chan error
}

var _ raft.BatchingFSM = (*FSM)(nil)

// New returns an empty state machine.
func New() *FSM {
	f := &FSM{tx: tx{State: newState()}, halted: make(chan error, 1)}
	f.published.Store(f.tx.share())
	return f
}

// State returns the latest state.
func (f *FSM) State() *State { return f.published.Load() }

// Halted delivers the reason if the machine meets an entry that it cannot read, or Halt is called.
func (f *FSM) Halted() <-chan error { return f.halted }

// Halt has Halted deliver a reason, unless one is waiting already.
func (f *FSM) Halt(reason error) {
	select {
	case f.halted <- reason:
	default:
	}
}

// Observe sets the one function that is told of changes, after State shows them.
// It runs on Raft's goroutine, so it must not block or keep the slice.
func (f *FSM) Observe(observer func([]Change)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.observer = observer
}

// Apply implements raft.FSM.
func (f *FSM) Apply(log *raft.Log) any { return f.ApplyBatch([]*raft.Log{log})[0] }

// ApplyBatch implements raft.BatchingFSM. Readers see the whole batch at once.
func (f *FSM) ApplyBatch(logs []*raft.Log) []any {
	responses := make([]any, len(logs))
	for i, log := range logs {
		if log.Type == raft.LogCommand {
			responses[i] = f.apply(log)
		}
	}
	f.published.Store(f.tx.share())
	if f.tx.replaced {
		f.tx.replaced = false
		f.watches.wakeAll()
	}
	f.watches.wake(f.tx.touched)
	f.mu.Lock()
	if f.observer != nil {
		f.observer(f.tx.changes)
	}
	f.mu.Unlock()
	clear(f.tx.changes)
	f.tx.changes, f.tx.touched = f.tx.changes[:0], f.tx.touched[:0]
	return responses
}

func (f *FSM) apply(log *raft.Log) any {
	if f.failure != nil {
		return f.failure
	}
	response, err := f.run(log)
	if err != nil {
		f.failure = fmt.Errorf("cannot apply log entry %d: %w; this build knows format versions up to %d, "+
			"so run the same version of muster as the other servers", log.Index, err, FormatVersion)
		f.Halt(f.failure)
		return f.failure
	}
	return response
}

func (f *FSM) run(log *raft.Log) (any, error) {
	if len(log.Data) > 0 && log.Data[0] == batchKind {
		return f.runBatch(log.Index, log.Term, log.Data[1:])
	}
	return f.runCommand(log.Index, log.Term, log.Data)
}

func (f *FSM) runCommand(index, term uint64, data []byte) (any, error) {
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	command := commands[data[0]]
	if command == nil {
		return nil, fmt.Errorf("command %d is unknown", data[0])
	}
	response, err := command.run(&f.tx, index, term, data[1:])
	if format := f.tx.Format(); err == nil && format > FormatVersion {
		err = fmt.Errorf("it raises the cluster to format version %d", format)
	}
	return response, err
}

// Snapshot implements raft.FSM. It only takes a pointer, so writes never wait for it.
func (f *FSM) Snapshot() (raft.FSMSnapshot, error) {
	if f.failure != nil {
		return nil, f.failure
	}
	return snapshot{f.State()}, nil
}

// Restore implements raft.FSM. If it fails, the state is unchanged.
func (f *FSM) Restore(r io.ReadCloser) error {
	defer r.Close()
	s, err := Load(r)
	if err != nil {
		return err
	}
	f.tx.State = s
	f.published.Store(s.share())
	f.watches.wakeAll()
	return nil
}

type snapshot struct{ state *State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.state.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

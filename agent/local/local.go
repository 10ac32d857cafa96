// Package local holds the services and checks that are registered with this agent,
// runs the checks, and keeps the node's catalog entries in step.
//
// The agent is the authority: a change is on its disk before it is acknowledged,
// and reaches the catalog whenever there is a leader.
package local

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/definition"
	"github.com/muster-cluster/muster/structs/view"
)

// Config is what the state needs from the agent.
type Config struct {
	// Node is the agent's own record, without its Meta.
	Node structs.Node
	// Dir is empty if nothing is to outlive the agent.
	Dir    string
	Policy Policy
	Client *rpc.Client
	Logger *slog.Logger
}

// State is the agent's own services and checks. It is safe for concurrent use.
type State struct {
	Config
	// monitoring ends, and with it each of monitors, when Run does.
	monitoring     context.Context
	stopMonitoring context.CancelFunc
	monitors       sync.WaitGroup

	mu    sync.Mutex
	store *store
	meta  map[string]string
	// Invariant: a check's service is in services. commit keeps it.
	services map[string]*service
	checks   map[string]*check
	// changes counts what the catalog must hear of, and synced is how many of those it has.
	changes, synced counter
	// inTouch says whether the latest try to sync reached the leader.
	inTouch bool
}

// service is one registration of an instance. Another makes a new one.
type service struct {
	// record is shared with readers, so it is replaced and never changed.
	record   *structs.NodeService
	fromFile bool
	// newTags is set until the catalog has the tags that were registered. Only then can it override them.
	newTags bool
}

// counter is a number that can be waited on. The state's lock guards it.
type counter struct {
	value uint64
	moved chan struct{}
}

func (c *counter) set(value uint64) {
	if c.value = value; c.moved != nil {
		close(c.moved)
		c.moved = nil
	}
}

// next returns a channel that the next set closes.
func (c *counter) next() <-chan struct{} {
	if c.moved == nil {
		c.moved = make(chan struct{})
	}
	return c.moved
}

func (s *State) noteChange() { s.changes.set(s.changes.value + 1) }

// Open restores what was registered, adds what the files define, and starts the checks. Run must follow.
func Open(cfg Config, files definition.Set, meta map[string]string) (*State, error) {
	s := &State{Config: cfg, services: map[string]*service{}, checks: map[string]*check{}}
	s.monitoring, s.stopMonitoring = context.WithCancel(context.Background())
	if err := s.restore(files, meta); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *State) restore(files definition.Set, meta map[string]string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store, err = openStore(s.Dir); err != nil {
		return err
	}
	e := s.edit(nil)
	if err := s.store.load(e); err != nil {
		return err
	}
	if err := e.readFiles(files, meta); err != nil {
		return err
	}
	for _, c := range s.checks {
		s.resume(c)
	}
	s.updateAliases()
	return nil
}

// Run returns once ctx has ended and the checks have stopped.
func (s *State) Run(ctx context.Context) error {
	<-ctx.Done()
	return s.close()
}

func (s *State) close() error {
	s.mu.Lock()
	s.stopMonitoring()
	for _, c := range s.checks {
		c.stop()
	}
	s.mu.Unlock()
	s.monitors.Wait()
	return s.store.close()
}

// NodeMeta returns the node's metadata, which must not be changed.
func (s *State) NodeMeta() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.meta
}

// Services returns the services that the caller may see, by ID. They must not be changed.
func (s *State) Services(rights *acl.Rights) (records []*structs.NodeService) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.services)) {
		if record := s.services[id].record; rights.Allows(acl.Service, record.Service, acl.Read) {
			records = append(records, record)
		}
	}
	return records
}

// Service returns a service, and a channel that is closed when it may have changed.
func (s *State) Service(rights *acl.Rights, id string) (*structs.NodeService, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	instance := s.services[id]
	if instance == nil {
		return nil, nil, unknownService(id)
	}
	return instance.record, s.changes.next(), rights.Need(acl.Service, instance.record.Service, acl.Read)
}

// Checks returns the checks that the caller may see, by ID.
func (s *State) Checks(rights *acl.Rights) (records []*structs.HealthCheck) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.checks)) {
		record := s.recordOf(s.checks[id])
		if record.ServiceID == "" && rights.Allows(acl.Node, record.Node, acl.Read) ||
			record.ServiceID != "" && rights.Allows(acl.Service, record.ServiceName, acl.Read) {
			records = append(records, record)
		}
	}
	return records
}

// Instances returns the services that match, each with the checks that decide its health: the node's and its own.
func (s *State) Instances(match func(*structs.NodeService) bool) (instances []view.CheckServiceNode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	byService := s.checksByService()
	for _, id := range slices.Sorted(maps.Keys(s.services)) {
		if instance := (view.CheckServiceNode{Service: s.services[id].record}); match(instance.Service) {
			for _, c := range slices.Concat(byService[""], byService[id]) {
				instance.Checks = append(instance.Checks, s.recordOf(c))
			}
			instances = append(instances, instance)
		}
	}
	return instances
}

// checksByService has the node's own checks under "". Each list is in order of ID.
func (s *State) checksByService() map[string][]*check {
	byService := map[string][]*check{}
	for _, c := range s.checks {
		byService[c.ServiceID] = append(byService[c.ServiceID], c)
	}
	for _, list := range byService {
		slices.SortFunc(list, func(a, b *check) int { return cmp.Compare(a.ID, b.ID) })
	}
	return byService
}

func (s *State) recordOf(c *check) *structs.HealthCheck {
	record := c.Record()
	record.Node, record.Status, record.Output = s.Node.Node, c.status, c.output
	if owner := s.services[c.ServiceID]; owner != nil {
		record.ServiceName, record.ServiceTags = owner.record.Service, owner.record.Tags
	}
	return record
}

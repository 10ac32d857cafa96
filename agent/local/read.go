package local

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
)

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

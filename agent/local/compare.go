package local

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

const (
	// outputDelay spaces the writes of a check whose status stays the same, since many services put the time in their answer.
	outputDelay = 5 * time.Minute
	// A service goes in one write with its checks, or it would seem healthy without them.
	// So a write ends before a service once it has usualWriteBytes, and elsewhere only when it must.
	usualWriteBytes = fsm.MaxCommandBytes / 8
	maxWriteBytes   = fsm.MaxCommandBytes / 2
)

// difference is what the catalog lacks of this agent.
type difference struct {
	node   structs.Node
	writes []*wire.NodeSync
	// size is that of the last write.
	size int
	// newlyTagged are the services whose own tags the catalog has after the writes.
	newlyTagged []*service
	// timeout is the time until a check's output may be due.
	timeout time.Duration
}

// room returns the write to which so many bytes are to be added.
func (d *difference) room(size, limit int) *wire.NodeSync {
	if len(d.writes) == 0 || d.size > limit {
		d.writes, d.size = append(d.writes, &wire.NodeSync{Node: d.node}), 0
	}
	d.size += size
	return d.writes[len(d.writes)-1]
}

// compare also takes from the catalog the little that is the catalog's to say.
func (s *State) compare(listed view.NodeServices) *difference {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &difference{node: s.Node, timeout: outputDelay}
	d.node.Meta = s.meta
	if !maps.Equal(listed.Node.Meta, d.node.Meta) || !maps.Equal(listed.Node.TaggedAddresses, d.node.TaggedAddresses) {
		d.room(0, maxWriteBytes)
	}
	services, checks := map[string]*structs.NodeService{}, map[string]*structs.HealthCheck{}
	for _, service := range listed.Services {
		services[service.ID] = service
	}
	for _, check := range listed.Checks {
		if checks[check.CheckID] = check; s.checks[check.CheckID] != nil && s.checks[check.CheckID].unproven {
			s.setResult(s.checks[check.CheckID], check.Status, check.Output)
		}
	}
	byService := s.checksByService()
	for _, id := range append([]string{""}, slices.Sorted(maps.Keys(s.services))...) {
		if id != "" {
			s.compareService(d, s.services[id], services[id])
		}
		for _, c := range byService[id] {
			s.compareCheck(d, c, checks[c.ID])
		}
	}
	for _, service := range listed.Services {
		if s.services[service.ID] == nil {
			write := d.room(len(service.ID), maxWriteBytes)
			write.DropServices = append(write.DropServices, service.ID)
		}
	}
	for _, check := range listed.Checks {
		if s.checks[check.CheckID] == nil {
			write := d.room(len(check.CheckID), maxWriteBytes)
			write.DropChecks = append(write.DropChecks, check.CheckID)
		}
	}
	return d
}

func (s *State) compareService(d *difference, own *service, listed *structs.NodeService) {
	if own.newTags {
		d.newlyTagged = append(d.newlyTagged, own)
	} else if listed != nil && own.record.EnableTagOverride && !slices.Equal(own.record.Tags, listed.Tags) {
		own.record = new(*own.record)
		own.record.Tags = listed.Tags
		s.noteChange()
	}
	record := new(*own.record)
	if listed != nil {
		record.Node, record.RaftIndex = listed.Node, listed.RaftIndex
	}
	if size, same := sameStored(record, listed); !same {
		write := d.room(size, usualWriteBytes)
		write.Services = append(write.Services, record)
	}
}

func (s *State) compareCheck(d *difference, own *check, listed *structs.HealthCheck) {
	record, untilDue := s.recordOf(own), time.Until(own.outputDue)
	record.ServiceName, record.ServiceTags = "", nil // the catalog keeps these itself
	if untilDue > 0 {
		d.timeout = min(d.timeout, untilDue)
	}
	if listed != nil {
		listed = new(*listed)
		listed.Node, listed.ServiceName, listed.ServiceTags, listed.RaftIndex = record.Node, "", nil, structs.RaftIndex{}
		if untilDue > 0 && listed.Output != "" {
			listed.Output = record.Output
		}
	}
	if size, same := sameStored(record, listed); !same {
		write := d.room(size, maxWriteBytes)
		write.Checks, own.outputDue = append(write.Checks, record), time.Now().Add(outputDelay)
	}
}

// sameStored compares two records as the log has them, where an empty list is no list. It also returns the size of the first.
func sameStored[T any](own, listed *T) (int, bool) {
	a, errA := structs.Stored.Marshal(own)
	b, errB := structs.Stored.Marshal(listed)
	return len(a), errA == nil && errB == nil && bytes.Equal(a, b)
}

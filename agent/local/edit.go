package local

import (
	"cmp"
	"maps"

	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/definition"
)

// edit gathers changes that take effect together or not at all. The state stays locked while one exists.
type edit struct {
	state *State
	// rights are the caller's, or nil for the agent itself, which reads its files and removes critical services.
	rights *acl.Rights
	// A nil value is a removal.
	services map[string]*service
	checks   map[string]*check
	// err is the first refusal.
	err error
}

func (s *State) edit(rights *acl.Rights) *edit {
	return &edit{state: s, rights: rights, services: map[string]*service{}, checks: map[string]*check{}}
}

// update commits what change does.
func (s *State) update(rights *acl.Rights, change func(*edit)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.edit(rights)
	change(e)
	return e.commit()
}

func (e *edit) refuse(err error) { e.err = cmp.Or(e.err, err) }

func (e *edit) fromFile() bool { return e.rights == nil }

// edited returns an entry as the edit leaves it.
func edited[T any](before, changes map[string]*T, id string) *T {
	if entry, changed := changes[id]; changed {
		return entry
	}
	return before[id]
}

// allEdited returns all entries as the edit leaves them.
func allEdited[T any](before, changes map[string]*T) map[string]*T {
	all := maps.Clone(before)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, entry *T) bool { return entry == nil })
	return all
}

func (e *edit) service(id string) *service { return edited(e.state.services, e.services, id) }
func (e *edit) check(id string) *check     { return edited(e.state.checks, e.checks, id) }

func (e *edit) needService(s *service) {
	if e.rights != nil && s != nil {
		e.refuse(rpc.MayWriteService(e.rights, s.record))
	}
}

// needOwnerOf is the right to write a check, which is that to its service or else to the node.
func (e *edit) needOwnerOf(c *check) {
	if e.rights == nil || c == nil {
		return
	}
	if owner := e.service(c.ServiceID); owner != nil {
		e.refuse(e.rights.Need(acl.Service, owner.record.Service, acl.Write))
	} else {
		e.refuse(e.rights.Need(acl.Node, e.state.Node.Node, acl.Write))
	}
}

// putService registers a service with its checks and its sidecar. Its other checks stay, unless replaceChecks is set.
func (e *edit) putService(def *definition.Service, replaceChecks bool) {
	e.putInstance(def, def.Record(), replaceChecks)
	given, port := def.Connect.SidecarService, 0
	if given == nil {
		return
	}
	if given.Port == 0 && given.SocketPath == "" {
		port = e.sidecarPort(def.ID)
	}
	sidecar, err := def.Sidecar(port)
	if e.refuse(err); e.err == nil {
		record := sidecar.Record()
		record.LocallyRegisteredAsSidecar = true
		e.putInstance(sidecar, record, replaceChecks)
	}
}

func (e *edit) putInstance(def *definition.Service, record *structs.NodeService, replaceChecks bool) {
	instance := &service{record: record, fromFile: e.fromFile(), newTags: !e.fromFile()}
	e.needService(instance)
	e.needService(e.service(def.ID))
	if e.services[def.ID] = instance; replaceChecks {
		e.dropChecksOf(def.ID)
	}
	for i := range def.Checks {
		e.putCheck(&def.Checks[i])
	}
}

// sidecarPort returns the port that a service's sidecar has, or else the lowest that is free.
func (e *edit) sidecarPort(serviceID string) int {
	id, ports, taken := definition.SidecarID(serviceID), e.state.Policy.SidecarPorts, map[int]bool{}
	for _, s := range allEdited(e.state.services, e.services) {
		taken[s.record.Port] = taken[s.record.Port] || s.record.ID != id
	}
	if own := e.state.services[id]; own != nil && own.record.Port >= ports.First && own.record.Port <= ports.Last && !taken[own.record.Port] {
		return own.record.Port
	}
	for port := ports.First; port <= ports.Last; port++ {
		if port != 0 && !taken[port] {
			return port
		}
	}
	e.refuse(structs.Errorf(structs.Conflict,
		"no port of %s is free for the sidecar of %q; give it a Port, or raise ports.sidecar_max_port", ports, serviceID))
	return 0
}

func (e *edit) putCheck(def *definition.Check) {
	c := &check{Check: def, fromFile: e.fromFile()}
	e.needOwnerOf(c)
	e.needOwnerOf(e.check(def.ID))
	if def.ServiceID != "" && e.service(def.ServiceID) == nil {
		e.refuse(structs.Errorf(structs.Conflict, "check %q is for the service ID %q, which this agent lacks; register the service first", def.ID, def.ServiceID))
	}
	e.refuse(e.state.Policy.allows(c))
	e.checks[def.ID] = c
}

// dropService also removes the service's checks and its sidecar.
func (e *edit) dropService(id string) {
	e.dropChecksOf(id)
	e.services[id] = nil
	if sidecar := e.service(definition.SidecarID(id)); sidecar != nil && sidecar.record.LocallyRegisteredAsSidecar {
		e.dropService(sidecar.record.ID)
	}
}

func (e *edit) dropChecksOf(serviceID string) {
	for id, c := range allEdited(e.state.checks, e.checks) {
		if c.ServiceID == serviceID {
			e.checks[id] = nil
		}
	}
}

// commit writes the changes to disk, and then makes them.
func (e *edit) commit() error {
	s := e.state
	if s.monitoring.Err() != nil {
		e.refuse(structs.Errorf(structs.Unavailable, "the agent is stopping"))
	}
	if e.err != nil {
		return e.err
	}
	if err := s.store.save(e); err != nil {
		return err
	}
	for id, instance := range e.services {
		if instance != nil && !instance.fromFile && s.services[id] == nil { // the config warns of those in files
			if warning := structs.ServiceNameWarning(instance.record.Service); warning != "" {
				s.Logger.Warn(warning)
			}
		}
		if s.services[id] = instance; instance == nil {
			delete(s.services, id)
		}
	}
	for id, c := range e.checks {
		s.replaceCheck(id, c)
	}
	s.updateAliases()
	s.noteChange()
	return nil
}

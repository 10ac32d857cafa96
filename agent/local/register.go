package local

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/definition"
)

// RegisterService adds or replaces a service. Checks that def lacks stay, unless replaceChecks is set.
func (s *State) RegisterService(rights *acl.Rights, def *definition.Service, replaceChecks bool) error {
	return s.update(rights, func(e *edit) { e.putService(def, replaceChecks) })
}

// DeregisterService removes a service with its checks and its sidecar.
func (s *State) DeregisterService(rights *acl.Rights, id string) error {
	return s.update(rights, func(e *edit) {
		e.requireService(id)
		e.needService(e.service(id))
		e.dropService(id)
	})
}

// RegisterCheck adds or replaces a check. One that is replaced keeps its status.
func (s *State) RegisterCheck(rights *acl.Rights, def *definition.Check) error {
	return s.update(rights, func(e *edit) { e.putCheck(def) })
}

// DeregisterCheck removes a check.
func (s *State) DeregisterCheck(rights *acl.Rights, id string) error {
	return s.update(rights, func(e *edit) {
		e.needOwnerOf(e.requireCheck(id))
		e.checks[id] = nil
	})
}

// SetMaintenance takes a service, or for "" the node, out of discovery or puts it back. The first reason stays.
func (s *State) SetMaintenance(rights *acl.Rights, serviceID string, on bool, reason string) error {
	def, err := definition.MaintenanceOf(serviceID, reason)
	if err != nil {
		return err
	}
	return s.update(rights, func(e *edit) {
		if serviceID != "" {
			e.requireService(serviceID)
		}
		e.needOwnerOf(&check{Check: def})
		before := e.check(def.ID)
		if e.needOwnerOf(before); !on {
			e.checks[def.ID] = nil
		} else if before == nil || before.Kind() != definition.Maintenance {
			e.putCheck(def)
		}
	})
}

// Beat gives a TTL check its status, and starts its time anew.
func (s *State) Beat(rights *acl.Rights, id string, status structs.Health, output string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.edit(rights)
	c := e.requireCheck(id)
	e.needOwnerOf(c)
	e.refuse((&structs.HealthCheck{CheckID: id, Status: status}).Normalize())
	switch {
	case e.err != nil:
		return e.err
	case status == "":
		return structs.Errorf(structs.Invalid, "the update of check %q needs a Status", id)
	case c.Kind() != definition.TTL:
		return structs.Errorf(structs.Conflict, "check %q does not have associated TTL: its type is %s", id, c.Kind())
	}
	s.setResult(c, status, output)
	s.expireAfter(c, c.TTL.Std())
	if err := s.store.saveBeat(id, beat{Status: c.status, Output: c.output, Expires: time.Now().Add(c.TTL.Std())}); err != nil {
		s.Logger.Warn("could not store a check's status, so a restart would lose it", "check", id, "error", err)
	}
	return nil
}

func (e *edit) requireService(id string) {
	if e.service(id) == nil {
		e.refuse(unknownService(id))
	}
}

func unknownService(id string) error {
	return structs.Errorf(structs.NotFound, "Unknown service ID %q; give the ID, not the name, of a service that was registered with this agent", id)
}

func (e *edit) requireCheck(id string) *check {
	c := e.check(id)
	if c == nil {
		e.refuse(structs.Errorf(structs.NotFound, "Unknown check ID %q; give the ID, not the name, of a check that was registered with this agent", id))
	}
	return c
}

// Reload replaces all that came from files, and the node's metadata. If it fails, nothing has changed.
func (s *State) Reload(files definition.Set, meta map[string]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.edit(nil).readFiles(files, meta)
}

// readFiles commits the edit with what the files define, which wins over what was registered with the same ID.
func (e *edit) readFiles(files definition.Set, meta map[string]string) error {
	s := e.state
	for id, instance := range s.services {
		if instance.fromFile {
			e.services[id] = nil
		}
	}
	for id, c := range s.checks {
		if c.fromFile {
			e.checks[id] = nil
		}
	}
	for i := range files.Services {
		e.putService(&files.Services[i], false)
	}
	for i := range files.Checks {
		e.putCheck(&files.Checks[i])
	}
	for id, c := range allEdited(s.checks, e.checks) {
		if c.ServiceID != "" && e.service(c.ServiceID) == nil {
			e.checks[id] = nil
		}
	}
	if err := e.commit(); err != nil {
		return structs.Errorf(structs.Invalid, "%v", err)
	}
	s.meta = map[string]string{"consul-network-segment": ""} // every node of Consul's has it
	maps.Copy(s.meta, meta)
	return nil
}

// Policy holds the operator's rules for all registrations.
type Policy struct {
	// Scripts allows script checks from anywhere, and FileScripts from config files only.
	Scripts, FileScripts bool
	SidecarPorts         structs.PortRange
}

func (p Policy) allows(c *check) error {
	if c.Kind() != definition.Script || p.Scripts || p.FileScripts && c.fromFile {
		return nil
	}
	flag := "-enable-script-checks"
	if c.fromFile {
		flag = "-enable-local-script-checks"
	}
	return structs.Errorf(structs.Conflict, "Scripts are disabled on this agent, so check %q cannot run; start the agent with %s", c.ID, flag)
}

// Admit says whether an agent with this policy would refuse a check in its files.
func (p Policy) Admit(files definition.Set) error {
	checks := slices.Clone(files.Checks)
	for _, service := range files.Services {
		checks = append(checks, service.Checks...)
	}
	for i := range checks {
		if err := p.allows(&check{Check: &checks[i], fromFile: true}); err != nil {
			return err
		}
	}
	return nil
}

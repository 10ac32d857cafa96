package local

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/definition"
)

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

package fsm

import "github.com/muster-cluster/muster/structs"

// TemplateOf returns what a container runs, or nil if that is not known.
func (s *State) TemplateOf(c *structs.Container) *structs.Template {
	return s.Template(c.Application, c.Revision)
}

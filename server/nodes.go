package server

import (
	"github.com/muster-cluster/muster/fsm"
	"github.com/muster-cluster/muster/structs"
)

// silence records that a node has no stream, and reports whether it could.
func (l *leadership) silence(node string) bool {
	l.log.Warn("node is silent, and takes no work or claims", "node", node)
	_, err := decide(l.ctx, l, fsm.Silence, &structs.Named{Name: node})
	return !l.failed("mark a node silent", err)
}

package rpc

import (
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
)

// hideDefinition is for a read that was allowed while the name was free, or in another queue.
func hideDefinition(c *Caller, d *view.Definition) *view.Definition {
	if d != nil && (c.Allows(acl.Queue, d.Spec.Queue, acl.Write) || d.User == c.User && c.Allows(acl.Queue, d.Spec.Queue, acl.Submit)) {
		return d
	}
	return nil
}

package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
)

// hideDefinition is for a read that was allowed while the name was free, or in another queue.
func hideDefinition(c *Caller, d *structs.Definition) *structs.Definition {
	if d != nil && (c.Allows(acl.Queue, d.Spec.Queue, acl.Write) || d.User == c.User && c.Allows(acl.Queue, d.Spec.Queue, acl.Submit)) {
		return d
	}
	return nil
}

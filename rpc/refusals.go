package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Refusals lets a front end disable what its user may not do. It tells a caller only what trying would.
var Refusals = LeaderCall[view.RefusalQuery, view.Refusals]{declare("Summary.Refusals", anybody[view.RefusalQuery])}

// Refusals asks each method's own right, so that the answer cannot differ from that of the call.
func (c *Caller) Refusals(q *view.RefusalQuery) (r view.Refusals) {
	if c.Open {
		return r
	}
	why := func(err error) string {
		if err == nil {
			return ""
		}
		return err.Error()
	}
	if name := q.Application; name != "" {
		steer := func(how wire.Steer) string { return why(Steer.right(c, &wire.Steering{Name: name, Steer: how})) }
		r.Scale, r.Stop = why(Scale.right(c, &wire.Scaling{Name: name})), why(Stop.right(c, &wire.Stopping{Name: name}))
		// A rollback may take more, but that depends on the revision which is chosen.
		r.Restart, r.Steer = steer(wire.SteerRestart), steer(wire.SteerPause)
	}
	if q.Key != "" {
		r.WriteKey = why(KVApply.right(c, &wire.KVOp{Verb: wire.KVCAS, Key: q.Key}))
	}
	if q.Folder != "" {
		r.DeleteFolder = why(KVApply.right(c, &wire.KVOp{Verb: wire.KVDeleteTree, Key: q.Folder}))
	}
	r.CreateKeys, r.Drain = why(c.NeedAny(acl.Key, acl.Write)), why(DrainNode.right(c, &wire.Draining{}))
	r.ListNodes = why(c.NeedAny(acl.Node, acl.Read))
	r.ListServices = cmp.Or(why(c.NeedAny(acl.Service, acl.Read)), r.ListNodes) // an instance is seen only with its node
	return r
}

package rpc

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// These say what the audit trail has of each request. None may give a value that could be secret, such as a command's arguments.

func describeSubmission(s *wire.Submission) action {
	a := did("apply", structs.Each(s.Specs, func(spec structs.Spec) string { return spec.Name })...)
	a.targets = append(a.targets, structs.Each(s.Queues, func(q structs.QueueSpec) string { return q.Name })...)
	return a.with(len(s.Queues) > 0, "with %s", structs.Plural(len(s.Queues), "queue"))
}

func describeScaling(q *wire.Scaling) action {
	if q.Sizes != nil {
		return did("scale", q.Name).with(true, "to %s", q.Sizes)
	}
	return did("scale", q.Name).with(true, "to %d", q.Count)
}

func describeStopping(q *wire.Stopping) action {
	return did(either(q.Delete, "delete", "stop"), q.Name).with(q.Force, "by force")
}

func either(condition bool, then, otherwise string) string {
	if condition {
		return then
	}
	return otherwise
}

// containerTarget puts a container below its application, whose name its ID starts with.
func containerTarget(id string) string { return id[:max(strings.LastIndex(id, "-"), 0)] + "/" + id }

func describeContainerStop(q *wire.ContainerStop) action {
	return did(either(q.Restart, "restart container", "stop container"), containerTarget(q.Container)).with(q.Force, "by force")
}

func describeSteering(q *wire.Steering) action {
	return did(string(q.Steer), q.Name).with(q.Revision != 0, "to revision %d", q.Revision)
}

func describeDraining(q *wire.Draining) action {
	return did(either(q.Cancel, "cancel drain", "drain"), q.Node).with(q.Deadline != nil, "with a deadline of %s", cmp.Or(q.Deadline, new(structs.Duration))).
		with(q.JobDeadline != nil, "moving jobs after %s", cmp.Or(q.JobDeadline, new(structs.Duration)))
}

func describeBarring(q *wire.Barring) action {
	return did(either(q.Lift, "unbar node", "bar node"), q.Node)
}

func describeExecStep(s *wire.ExecStep) (a action) {
	switch t := s.Transfer; {
	case !s.Starts():
		return a
	case s.Volume != nil && t != nil:
		a = did(either(t.Into, "volume import", "volume export"), s.Volume.String())
	case t != nil:
		a = did("cp", containerTarget(s.Container)).with(true, "%s %s", either(t.Into, "to", "from"), t.Path)
	default:
		a = did("exec", containerTarget(s.Container)).with(true, "%s", s.Command[0]).with(s.Terminal != nil, "on a terminal")
	}
	a.first = true
	return a.with(s.Task != "", "in task %s", s.Task)
}

func describeVolumeChange(name string) func(*wire.VolumeChange) action {
	return func(q *wire.VolumeChange) action {
		return did(name, q.Name.String()).with(q.Node != "", "on node %s", q.Node).with(q.Force, "by force").with(q.Cancel, "called off")
	}
}

func describeSaving[T any](what string, describe func(*T) action) func(*wire.Saving[T]) action {
	return func(q *wire.Saving[T]) action {
		a := describe(&q.Record)
		a.name = what + either(q.Create, " create", " update")
		return a
	}
}

func namesOf(links []structs.Link) []string {
	return structs.Each(links, func(l structs.Link) string { return cmp.Or(l.Name, l.ID) })
}

func describeLinks(a action, l structs.Links) action {
	return a.with(len(l.Policies) > 0, "policies %s", namesOf(l.Policies))
}

func describePolicy(p *structs.Policy) action { return did("", p.Name, p.ID) }
func describeRole(r *structs.Role) action     { return describeLinks(did("", r.Name, r.ID), r.Links) }

func describeToken(t *structs.Token) action {
	return describeLinks(did("", t.AccessorID).with(t.User != "", "user %s", t.User), t.Links).with(len(t.Roles) > 0, "roles %s", namesOf(t.Roles))
}

func describeLink(name string) func(*structs.Link) action {
	return func(l *structs.Link) action { return did(name, cmp.Or(l.Name, l.ID)) }
}

// describeFirst is for a call after which this server may no longer lead.
func describeFirst(name string) func(*structs.Named) action {
	return func(q *structs.Named) action { return action{name: name, targets: []string{q.Name}, first: true} }
}

func describeKeyOp(op *wire.KVOp) action { return did("key "+string(op.Verb), op.Key) }

func describeTxn(txn *wire.Txn) action {
	a := did("transaction")
	for _, op := range txn.Ops {
		if op.KV != nil {
			a.targets = append(a.targets, op.KV.Key)
		}
	}
	return a.with(true, "%s", structs.Plural(len(txn.Ops), "operation"))
}

func describeRegistration(r *wire.Registration) action {
	return did("register", path.Join(r.Node.Node, cmp.Or(r.Service, &structs.NodeService{}).ID))
}

func describeDeregistration(d *wire.Deregistration) action {
	return did("deregister", path.Join(d.Node, d.ServiceID, d.CheckID))
}

// describeSync is of an agent's own services. The agent makes that call, and not whoever registered them with it.
func describeSync(s *wire.NodeSync) action {
	ids := append(structs.Each(s.Services, func(service *structs.NodeService) string { return service.ID }), s.DropServices...)
	if len(ids) == 0 {
		return action{}
	}
	return did("sync services", structs.Each(ids, func(id string) string { return path.Join(s.Node.Node, id) })...)
}

// describeSession gives only the start of an ID, since the whole renews and ends the session.
func describeSession(name, id string) action { return did(name, id[:min(len(id), 8)]) }

func describeClaim(q *wire.ClaimRequest) action {
	fleets := append(structs.Each(q.Selectors, func(s structs.GameSelector) string { return s.Fleet }), q.Fleet)
	a := did("claim", slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(fleets))), func(name string) bool { return name == "" })...)
	a.first = true
	return a
}

func describeRelease(claim *structs.Named) action {
	return did("release", containerTarget(structs.ClaimedContainer(claim.Name)))
}

func describeAs[Q any](name string) func(*Q) action { return func(*Q) action { return did(name) } }

package rpc

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about queues, applications and their containers.
var (
	Submit = Write[wire.Submission, []wire.Applied]{declare("Work.Submit", maySubmit)}
	Scale  = Write[wire.Scaling, structs.None]{
		declare("Work.Scale", manages(func(q *wire.Scaling) string { return q.Name })),
	}
	Stop = Write[wire.Stopping, structs.None]{
		declare("Work.Stop", manages(func(q *wire.Stopping) string { return q.Name })),
	}
	StopOne = Write[wire.ContainerStop, structs.None]{
		declare("Work.StopOne", managesContainer(func(q *wire.ContainerStop) string { return q.Container })),
	}

	Application = Read[structs.Named, *view.ApplicationStatus]{declare("Work.Application", views(nameOf)), hideTemplate}
	// Definition holds the template, and so takes the same right as that.
	Definition   = Read[structs.Named, *view.Definition]{declare("Work.Definition", manages(nameOf)), hideDefinition}
	Applications = Read[structs.None, []view.ApplicationStatus]{
		declare("Work.Applications", viewsWork[structs.None]), visibleApplications,
	}
	Containers = Read[wire.ContainerQuery, []*structs.Container]{
		declare("Work.Containers", views(func(q *wire.ContainerQuery) string { return q.Application })), those(seesContainer),
	}
	Workers = Read[structs.None, []*structs.Worker]{
		declare("Work.Workers", viewsWork[structs.None]), those(seesWorker),
	}
	Results     = Read[structs.Named, []view.Result]{declare("Work.Results", views(nameOf)), whole[[]view.Result]}
	Queues      = Read[structs.None, []view.QueueStatus]{declare("Work.Queues", viewsWork[structs.None]), those(seesQueue)}
	DeleteQueue = Write[structs.Named, structs.None]{declare("Work.DeleteQueue", mayDeleteQueue)}
)

// The methods about rollouts and drains.
var (
	Preview = LeaderCall[wire.Submission, []view.Preview]{declare("Work.Preview", maySubmit)}
	Steer   = Write[wire.Steering, wire.Steered]{
		declare("Work.Steer", manages(func(q *wire.Steering) string { return q.Name })),
	}
	Revisions = Read[structs.Named, []view.PastRevision]{declare("Work.Revisions", views(nameOf)), whole[[]view.PastRevision]}
	// A drain moves, and at its deadline ends, the work of every queue. So it is for operators.
	DrainNode   = Write[wire.Draining, structs.None]{declare("Work.DrainNode", needs[wire.Draining](acl.Operator, acl.Write))}
	DrainStatus = LeaderCall[structs.Named, view.DrainStatus]{declare("Work.DrainStatus", needs[structs.Named](acl.Operator, acl.Read))}
)

// maySubmit also needs the right to a fleet's service, whose traffic it would get.
func maySubmit(c *Caller, s *wire.Submission) (err error) {
	for i := range s.Queues {
		err = cmp.Or(err, mayDefineQueue(c, s.Queues[i].Name))
	}
	for i := range s.Specs {
		spec := &s.Specs[i]
		err = cmp.Or(err, c.Need(acl.Queue, spec.Queue, acl.Submit), mayManage(c, spec.Name), mayUseVolumes(c, spec.Name))
		for _, name := range spec.After { // it would learn how they stand
			if other := c.Records.Application(name); other != nil {
				err = cmp.Or(err, c.Need(acl.Queue, other.Queue, acl.Read))
			}
		}
		if spec.Kind == structs.Fleet {
			err = cmp.Or(err, c.Need(acl.Service, spec.Name, acl.Write))
		}
	}
	return err
}

// mayDefineQueue belongs to the administrators of the parent, or at the top to those
// of all queues. A queue's own could otherwise lift its limits.
func mayDefineQueue(c *Caller, name string) error {
	if parent := structs.ParentQueue(name); parent != "" {
		return c.Need(acl.Queue, parent, acl.Write)
	}
	return c.NeedAll(acl.Queue, "", acl.Write)
}

func mayDeleteQueue(c *Caller, q *structs.Named) error { return mayDefineQueue(c, q.Name) }

func seesQueue(c *Caller, q view.QueueStatus) bool { return c.Allows(acl.Queue, q.Name, acl.Read) }

// mayManage is the right to change an application and to see its secrets: its user
// has it, and the administrators of its queue.
func mayManage(c *Caller, name string) error {
	app := c.Records.Application(name)
	if app == nil {
		return c.NeedAny(acl.Queue, acl.Submit)
	}
	return mayManageOwned(c, app.Queue, app.User, fmt.Sprintf("%s %q", app.Kind, name))
}

func mayManageOwned(c *Caller, queue, owner, what string) error {
	switch {
	case owner == c.User:
		return c.Need(acl.Queue, queue, acl.Submit)
	case c.Allows(acl.Queue, queue, acl.Submit) && !c.Allows(acl.Queue, queue, acl.Write):
		return c.Refuse("is not of user %q, who owns %s, and lacks permission 'queue:admin' on %q", owner, what, queue)
	}
	return c.Need(acl.Queue, queue, acl.Write)
}

func manages[Q any](nameOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error { return mayManage(c, nameOf(q)) }
}

// managesContainer leaves a container whose application is gone to the cluster's operators.
func managesContainer[Q any](idOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error {
		switch container := c.Records.Container(idOf(q)); {
		case container == nil:
			return c.NeedAny(acl.Queue, acl.Submit)
		case c.Records.Application(container.Application) == nil:
			return c.Need(acl.Operator, "", acl.Write)
		default:
			return mayManage(c, container.Application)
		}
	}
}

// views refuses rather than hides a named application, so that nobody takes it for deleted.
func views[Q any](nameOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error {
		if app := c.Records.Application(nameOf(q)); app != nil {
			return c.Need(acl.Queue, app.Queue, acl.Read)
		}
		return viewsWork(c, q)
	}
}

func viewsWork[Q any](c *Caller, _ *Q) error { return c.NeedAny(acl.Queue, acl.Read) }

func nameOf(q *structs.Named) string { return q.Name }

func seesApplication(c *Caller, s view.ApplicationStatus) bool {
	return c.Allows(acl.Queue, s.Queue, acl.Read)
}

func visibleApplications(c *Caller, all []view.ApplicationStatus) []view.ApplicationStatus {
	all = those(seesApplication)(c, all)
	for i, s := range all {
		if s.External != nil && !seesDetails(c, s.User, s.Queue, s.External) {
			all[i].External = withoutDetails(*s.External)
		}
	}
	return all
}

func hideTemplate(c *Caller, s *view.ApplicationStatus) *view.ApplicationStatus {
	switch {
	case s == nil || !seesApplication(c, *s):
		return nil
	case s.User != c.User && !c.Allows(acl.Queue, s.Queue, acl.Write) || !c.Allows(acl.Queue, s.Queue, acl.Submit):
		s = new(*s)
		s.Template = &structs.Template{Resources: s.Template.Resources, Ports: s.Template.Ports}
		if s.External != nil && !seesDetails(c, s.User, s.Queue, s.External) {
			s.External = withoutDetails(*s.External)
		}
	}
	return s
}

func seesContainer(c *Caller, container *structs.Container) bool {
	return seesContainersOf(c, container.Application)
}

func seesContainersOf(c *Caller, application string) bool {
	if app := c.Records.Application(application); app != nil {
		return c.Allows(acl.Queue, app.Queue, acl.Read)
	}
	return c.Allows(acl.Operator, "", acl.Read)
}

func seesWorker(c *Caller, w *structs.Worker) bool { return c.Allows(acl.Node, w.Node, acl.Read) }

// hideDefinition is for a read that was allowed while the name was free, or in another queue.
func hideDefinition(c *Caller, d *view.Definition) *view.Definition {
	if d != nil && (c.Allows(acl.Queue, d.Spec.Queue, acl.Write) || d.User == c.User && c.Allows(acl.Queue, d.Spec.Queue, acl.Submit)) {
		return d
	}
	return nil
}

// The methods about claims. Claim is called through MakeClaim.
var (
	Claim   = LeaderCall[wire.ClaimRequest, *structs.GameServer]{declare("Work.Claim", mayMakeClaim)}
	Release = Write[structs.Named, bool]{declare("Work.Release", mayRelease)}
)

// MakeClaim calls Claim so that it can be repeated to another leader, and waits as long as it may take.
func MakeClaim(ctx context.Context, c *Client, q wire.ClaimRequest) (*structs.GameServer, error) {
	q.Call = rand.Text()
	wait, until := q.Wait, time.Now().Add(q.Wait.Std())
	ctx = WithTimeout(ctx, max(0, min(wait, wire.MaxClaimWait)).Std()+wire.ClaimTimeout.Std())
	var resp response[*structs.GameServer]
	err := c.router.route(ctx, true, until, func(address string) error {
		// A server in this process may still be reading the last one.
		again := q
		again.Selectors = append([]structs.GameSelector(nil), q.Selectors...)
		err := attempt(ctx, c, address, Claim.method, &Request[wire.ClaimRequest]{Body: &again}, &resp)
		q.Wait = min(wait, max(0, structs.Duration(time.Until(until)))) // an election does not restart the wait
		return err
	})
	return resp.Body, err
}

// MayClaim is the right to claim and release a fleet's containers. Whoever manages the fleet has it.
// A matchmaker, which need not run anything, has it by writing the fleet's service and reading its queue.
func MayClaim(c *Caller, fleet string) error {
	app := c.Records.Application(fleet)
	switch {
	case c.Open:
		return nil
	case app == nil:
		return c.NeedAny(acl.Queue, acl.Read)
	case mayManage(c, fleet) == nil:
		return nil
	}
	return cmp.Or(c.Need(acl.Service, fleet, acl.Write), c.Need(acl.Queue, app.Queue, acl.Read))
}

// mayMakeClaim leaves a selector that names no fleet to the handler, which looks only where the caller may claim.
func mayMakeClaim(c *Caller, q *wire.ClaimRequest) error {
	err := MayClaim(c, q.Fleet)
	for _, selector := range q.Selectors {
		err = cmp.Or(err, MayClaim(c, selector.Fleet))
	}
	return err
}

func mayRelease(c *Caller, claim *structs.Named) error {
	switch container := c.Records.Container(structs.ClaimedContainer(claim.Name)); {
	case container == nil:
		return c.NeedAny(acl.Queue, acl.Read)
	case c.Records.Application(container.Application) == nil:
		return c.Need(acl.Operator, "", acl.Write)
	default:
		return MayClaim(c, container.Application)
	}
}

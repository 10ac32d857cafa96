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
	Submit = Write[wire.Submission, []wire.Applied]{declare("Work.Submit", maySubmit).audited(describeSubmission)}
	Scale  = Write[wire.Scaling, structs.None]{
		declare("Work.Scale", operates(func(q *wire.Scaling) string { return q.Name })).audited(describeScaling),
	}
	Stop = Write[wire.Stopping, structs.None]{
		declare("Work.Stop", mayStop).audited(describeStopping),
	}
	StopOne = Write[wire.ContainerStop, structs.None]{
		declare("Work.StopOne", mayStopOne).audited(describeContainerStop),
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
	// History is the last hour of an application's use, as far as this leader has seen it.
	History     = LeaderCall[structs.Named, []view.UsagePoint]{declare("Work.History", views(nameOf))}
	Results     = Read[structs.Named, []view.Result]{declare("Work.Results", views(nameOf)), whole[[]view.Result]}
	Queues      = Read[structs.None, []view.QueueStatus]{declare("Work.Queues", viewsWork[structs.None]), those(seesQueue)}
	DeleteQueue = Write[structs.Named, structs.None]{declare("Work.DeleteQueue", mayDeleteQueue).audited(named("delete queue"))}
)

// The methods about rollouts and drains.
var (
	Preview = LeaderCall[wire.Submission, []view.Preview]{declare("Work.Preview", maySubmit)}
	Steer   = Write[wire.Steering, wire.Steered]{
		declare("Work.Steer", maySteer).audited(describeSteering),
	}
	Revisions = Read[structs.Named, []view.PastRevision]{declare("Work.Revisions", views(nameOf)), whole[[]view.PastRevision]}
	// CompareRevisions shows templates, and so takes the same right as Definition.
	CompareRevisions = LeaderCall[wire.Comparison, []view.Difference]{
		declare("Work.CompareRevisions", manages(func(q *wire.Comparison) string { return q.Name })),
	}
	// A drain moves, and at its deadline ends, the work of every queue. So it is for operators.
	DrainNode   = Write[wire.Draining, structs.None]{declare("Work.DrainNode", needs[wire.Draining](acl.Operator, acl.Write)).audited(describeDraining)}
	BarNode     = Write[wire.Barring, structs.None]{declare("Work.BarNode", needs[wire.Barring](acl.Operator, acl.Write)).audited(describeBarring)}
	PlanPool    = LeaderCall[wire.PoolQuery, view.PoolPlan]{declare("Work.PlanPool", needs[wire.PoolQuery](acl.Operator, acl.Read))}
	DrainStatus = LeaderCall[structs.Named, view.DrainStatus]{declare("Work.DrainStatus", needs[structs.Named](acl.Operator, acl.Read))}
)

// maySubmit also needs the right to a fleet's service, whose traffic it would get.
func maySubmit(c *Caller, s *wire.Submission) (err error) {
	for i := range s.Queues {
		err = cmp.Or(err, mayDefineQueue(c, s.Queues[i].Name))
	}
	for i := range s.Specs {
		spec := &s.Specs[i]
		err = cmp.Or(err, c.Need(acl.Queue, spec.Queue, acl.Submit), mayManage(c, spec.Name), mayUseVolumes(c, spec.Name), mayTakeName(c, spec), mayJoinMesh(c, spec), mayExport(c, spec))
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

// mayTakeName leaves a name to anybody, unless a job rule of the caller's or of another policy speaks of it.
func mayTakeName(c *Caller, spec *structs.Spec) error {
	if !c.IsUnlimited() && (spec.Kind == structs.Job && c.Mentions(acl.Job, spec.Name) || c.Policies.Reserves(spec.Name)) {
		return c.Need(acl.Job, spec.Name, acl.Write)
	}
	return nil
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

// mayOperateWork is the right to scale, stop and steer an application, which shows nothing of what it is given.
func mayOperateWork(c *Caller, name string) error { return mayManageOr(c, name, acl.Write) }

func mayReadLogs(c *Caller, name string) error { return mayManageOr(c, name, acl.Read) }

func mayManageOr(c *Caller, name string, work acl.Level) error {
	switch app := c.Records.Application(name); {
	case app == nil && c.NeedAny(acl.Work, work) == nil:
	case app != nil && c.Allows(acl.Work, app.Queue, work) && c.Allows(acl.Queue, app.Queue, acl.Read):
	case app != nil && hasSubmitted(c, app):
	default:
		return mayManage(c, name)
	}
	return nil
}

func operates[Q any](nameOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error { return mayRunAgain(c, nameOf(q)) }
}

// maySteer needs the right to the secrets and policies that a rollback would bring back, and to each job that would run again.
func maySteer(c *Caller, q *wire.Steering) error {
	if err := cmp.Or(mayRunAgain(c, q.Name), mayOperateAll(c, steeredWith(c, q))); err != nil || q.Steer != wire.SteerRollback {
		return err
	}
	if current, target := c.Records.RollbackTemplates(q.Name, q.Revision); target != nil && !current.HasInputsOf(target) {
		return MayHaveInputs(c, target)
	}
	return nil
}

func mayStop(c *Caller, q *wire.Stopping) error {
	may := mayOperateWork
	if q.Delete {
		may = mayManage
	}
	err := may(c, q.Name)
	if app := c.Records.Application(q.Name); app != nil && app.IsRun() {
		for _, job := range c.Records.Pipeline(q.Name) {
			err = cmp.Or(err, may(c, job.Name))
		}
	}
	return err
}

// managesContainer leaves a container whose application is gone to the cluster's operators.
func managesContainer[Q any](may func(c *Caller, application string) error, idOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error {
		switch container := c.Records.Container(idOf(q)); {
		case container == nil:
			return may(c, "")
		case c.Records.Application(container.Application) == nil:
			return c.Need(acl.Operator, "", acl.Write)
		default:
			return may(c, container.Application)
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
		s.Template = &structs.Template{Resources: s.Template.Resources, Ports: s.Template.Ports, Upstreams: s.Template.Upstreams}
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
	Claim   = LeaderCall[wire.ClaimRequest, *structs.GameServer]{declare("Work.Claim", mayMakeClaim).auditedOn(structs.AuditClaims, describeClaim)}
	Release = Write[structs.Named, bool]{declare("Work.Release", mayRelease).auditedOn(structs.AuditClaims, describeRelease)}
)

// MakeClaim calls Claim so that it can be repeated to another leader, and waits as long as it may take.
func MakeClaim(ctx context.Context, c *Client, q wire.ClaimRequest) (*structs.GameServer, error) {
	q.Call, q.KnowsNoneFree = rand.Text(), true
	wait, until := q.Wait, time.Now().Add(q.Wait.Std())
	timeout := max(0, min(wait, wire.MaxClaimWait)).Std() + wire.ClaimTimeout.Std()
	if q.MaySpill() {
		timeout += wire.SpillTimeout
	}
	ctx = WithTimeout(ctx, timeout)
	var resp response[*structs.GameServer]
	err := c.router.route(ctx, true, until, func(address string) error {
		// A server in this process may still be reading the last one.
		again := q
		again.Selectors = append([]structs.GameSelector(nil), q.Selectors...)
		err := attempt(ctx, c, address, Claim.method, true, &Request[wire.ClaimRequest]{Body: &again}, &resp)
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
	if peer, _ := structs.SplitClaimID(claim.Name); peer != "" {
		return MayClaimOfPeer(c, structs.ClaimedFleet(claim.Name))
	}
	switch container := c.Records.Container(structs.ClaimedContainer(claim.Name)); {
	case container == nil:
		return c.NeedAny(acl.Queue, acl.Read)
	case c.Records.Application(container.Application) == nil:
		return c.Need(acl.Operator, "", acl.Write)
	default:
		return MayClaim(c, container.Application)
	}
}

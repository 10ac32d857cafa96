package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// maySubmit also needs the right to a fleet's service, whose traffic it would get.
func maySubmit(c *Caller, s *wire.Submission) (err error) {
	for i := range s.Queues {
		err = cmp.Or(err, mayDefineQueue(c, s.Queues[i].Name))
	}
	for i := range s.Specs {
		spec := &s.Specs[i]
		err = cmp.Or(err, c.Need(acl.Queue, spec.Queue, acl.Submit), mayManage(c, spec.Name))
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
	switch {
	case app == nil:
		return c.NeedAny(acl.Queue, acl.Submit)
	case app.User == c.User:
		return c.Need(acl.Queue, app.Queue, acl.Submit)
	case c.Allows(acl.Queue, app.Queue, acl.Submit) && !c.Allows(acl.Queue, app.Queue, acl.Write):
		return c.Refuse("is not of user %q, who owns %s %q, and lacks permission 'queue:admin' on %q", app.User, app.Kind, name, app.Queue)
	}
	return c.Need(acl.Queue, app.Queue, acl.Write)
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

package rpc

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about runs, pipelines and the accounts.
var (
	SubmitRun = Write[wire.RunRequest, wire.Submitted]{declare("Work.SubmitRun", maySubmitRun).audited(describeRun)}
	Runs      = Read[structs.Named, []view.Run]{declare("Work.Runs", views(nameOf)), visibleRuns}
	Steps     = Read[structs.Named, []view.Step]{declare("Work.Steps", views(nameOf)), those(seesStep)}
	// UsageReport counts only the queues that the caller may read.
	UsageReport = LeaderCall[wire.AccountQuery, view.UsageReport]{declare("Work.UsageReport", viewsWork[wire.AccountQuery])}
)

// maySubmitRun covers the job's pipeline too, all of which the job's owner has chosen to run with it.
func maySubmitRun(c *Caller, q *wire.RunRequest) error {
	refusal := c.NeedToSubmit(q.Job)
	if refusal == nil || mayManage(c, q.Job) == nil && mayOperateAll(c, c.Records.Pipeline(q.Job)) == nil {
		return nil
	}
	return refusal
}

func describeRun(q *wire.RunRequest) action {
	return did("submit", q.Job).with(len(q.Parameters) > 0, "with %s", strings.Join(slices.Sorted(maps.Keys(q.Parameters)), " "))
}

func mayOperateAll(c *Caller, apps []*structs.Application) error {
	for _, app := range apps {
		if err := mayOperateWork(c, app.Name); err != nil {
			return err
		}
	}
	return nil
}

// mayRunAgain is mayOperateWork, but a run's submitter must still be allowed to submit its job.
func mayRunAgain(c *Caller, name string) error {
	app := c.Records.Application(name)
	if err := mayOperateWork(c, name); err != nil || app == nil || app.Run == nil || c.Allows(acl.Work, app.Queue, acl.Write) || mayManage(c, name) == nil {
		return err
	}
	return c.NeedToSubmit(cmp.Or(c.Records.Application(app.Run.Name), app).Origin())
}

func mayStopOne(c *Caller, q *wire.ContainerStop) error {
	may := mayOperateWork
	if q.Restart {
		may = mayRunAgain
	}
	return managesContainer(may, func(q *wire.ContainerStop) string { return q.Container })(c, q)
}

// steeredWith returns the jobs that an order may run again.
func steeredWith(c *Caller, q *wire.Steering) []*structs.Application {
	if q.Steer == wire.SteerRetry {
		return c.Records.Pipeline(q.Name)
	}
	return c.Records.RestartedWith(q.Name)
}

// hasSubmitted reports whether an application is of the caller's own run, and the caller may see its queue.
func hasSubmitted(c *Caller, app *structs.Application) bool {
	return app.Run != nil && app.Run.Submitter == c.User && isUser(c, app) == nil && c.Allows(acl.Queue, app.Queue, acl.Read)
}

func seesStep(c *Caller, s view.Step) bool { return c.Allows(acl.Queue, s.Queue, acl.Read) }

func visibleRuns(c *Caller, all []view.Run) []view.Run {
	all = slices.Clone(those(func(c *Caller, r view.Run) bool { return c.Allows(acl.Queue, r.Queue, acl.Read) })(c, all))
	for i, r := range all {
		if !c.IsUnlimited() && r.Submitter != c.User && (c.Records.Application(r.Name) == nil || mayManage(c, r.Name) != nil) {
			all[i].Key, all[i].Parameters = "", nil
		}
	}
	return all
}
